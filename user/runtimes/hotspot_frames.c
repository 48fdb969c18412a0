/* Walks a Java thread's stack through interpreted, compiled and inlined frames. */
#include <string.h>
#include <sys/param.h>

#include "base/arch.h"
#include "runtimes/hotspot.h"
#include "runtimes/x86.h"

/* From the frame pointer of an interpreted frame, and of the stub by which the JVM calls Java. */
#define SENDER_SP_AT (-1 * 8)
#define METHOD_AT (-3 * 8)
#define BYTECODE_AT (-8 * 8)
#define INTERPRETED_BYTES (9 * 8)
#define CALL_WRAPPER_AT (-6 * 8)

#define THREAD_IN_JAVA 8
#define HAS_LINE_TABLE 1
#define HEAPS_MAX 8
#define FREE_SEGMENT 0xff
#define INLINED_MAX 64
#define NATIVE_FRAMES_MAX 16
#define COMPARED_BYTES (64 * 1024)

struct position {
	uint64_t pc, sp, fp;
};

/* A piece of generated code. The rest is set only for a compiled method. */
struct blob {
	uint64_t start, code, end, frame_bytes;
	bool is_slow_path; /* compiled code calls it to throw, deoptimise, allocate or lock */
	uint64_t method, pcs, pcs_end, scopes, metadata, deopt, deopt_mh;
};

/* The methods that are active at one place of a compiled method, outermost first. */
struct scopes {
	struct java_frame frames[INLINED_MAX];
	size_t count;
};

static uint64_t find_block(struct hotspot *vm, uint64_t heap, uint64_t pc)
{
	uint64_t low = hotspot_word(vm, heap + vm->at.heap_memory + vm->at.space_low);
	uint64_t map = hotspot_word(vm, heap + vm->at.heap_segments + vm->at.space_low);
	unsigned int shift = hotspot_int(vm, heap + vm->at.heap_shift) & 63;
	uint64_t segment = (pc - low) >> shift, back;

	if (pc < low || pc >= hotspot_word(vm, heap + vm->at.heap_memory + vm->at.space_high))
		return 0;
	for (; (back = hotspot_number(vm, map + segment, 1)); segment -= back)
		if (back == FREE_SEGMENT || back > segment)
			return 0;

	uint64_t block = low + (segment << shift);

	return hotspot_number(vm, block + vm->at.block_used, 1) ? block : 0;
}

/* Releases with a separate block of immutable data keep offsets where older ones kept addresses. */
static uint64_t address_in(struct hotspot *vm, uint64_t base, uint64_t field)
{
	return vm->at.immutable_data ? base + hotspot_int(vm, field) : hotspot_word(vm, field);
}

static void describe_method(struct hotspot *vm, struct blob *blob)
{
	uint64_t start = blob->start;
	uint64_t data =
		vm->at.immutable_data ? hotspot_word(vm, start + vm->at.immutable_data) : start;

	blob->method = hotspot_word(vm, start + vm->at.nmethod_method);
	blob->scopes = address_in(vm, data, start + vm->at.scopes);
	blob->pcs = data + hotspot_int(vm, start + vm->at.pcs_offset);
	blob->pcs_end = vm->at.immutable_data ? blob->scopes
					      : start + hotspot_int(vm, start + vm->at.pcs_end);
	blob->deopt = address_in(vm, start, start + vm->at.deopt);
	blob->deopt_mh = address_in(vm, start, start + vm->at.deopt_mh);
	blob->metadata = vm->at.mutable_data
				 ? hotspot_word(vm, start + vm->at.mutable_data) +
					   hotspot_int(vm, start + vm->at.relocation_size)
				 : start + hotspot_int(vm, start + vm->at.metadata_offset);
}

/* Its start is 0 if `pc` is not in generated code. */
static struct blob find_blob(struct hotspot *vm, uint64_t pc)
{
	uint64_t heaps = hotspot_word(vm, vm->at.heaps), block = 0;
	uint64_t list = hotspot_word(vm, heaps + vm->at.growable_data);
	int count = hotspot_int(vm, heaps + vm->at.growable_length);

	for (int i = 0; i < MIN(count, HEAPS_MAX) && !block; i++)
		block = find_block(vm, hotspot_word(vm, list + i * 8UL), pc);
	if (!block)
		return (struct blob){ 0 };

	uint64_t start = block + vm->at.block_size;
	auto_free char *name = hotspot_text(vm, hotspot_word(vm, start + vm->at.blob_name));
	int words = hotspot_int(vm, start + vm->at.frame_size);
	struct blob blob = { .start = start,
			     .code = address_in(vm, start, start + vm->at.code),
			     .end = start + hotspot_int(vm, start + vm->at.data_offset),
			     .frame_bytes = MAX(words, 0) * 8UL };

	if (name && (!strcmp(name, "nmethod") || !strcmp(name, "native nmethod")))
		describe_method(vm, &blob);
	else
		blob.is_slow_path = blob.frame_bytes;
	return blob;
}

static bool in_interpreter(struct hotspot *vm, uint64_t pc)
{
	uint64_t queue = hotspot_word(vm, vm->at.interpreter);

	return pc - hotspot_word(vm, queue + vm->at.queue_buffer) <
	       hotspot_number(vm, queue + vm->at.queue_limit, 4);
}

/* Only calls and safepoint polls are described. Gives an offset among the scopes, or 0. */
static uint32_t find_scope(struct hotspot *vm, const struct blob *blob, uint64_t pc)
{
	uint64_t low = 0, high = (uint32_t)(blob->pcs_end - blob->pcs) / (vm->at.pc_size ?: 1);

	while (low < high) {
		uint64_t middle = (low + high) / 2, entry = blob->pcs + middle * vm->at.pc_size;
		uint64_t found = blob->code + hotspot_int(vm, entry + vm->at.pc_offset);

		if (found == pc)
			return hotspot_int(vm, entry + vm->at.pc_scope);
		if (found < pc)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

/* There are none unless the chain ends in the blob's own method. */
static struct scopes read_scopes(struct hotspot *vm, const struct blob *blob, uint32_t offset)
{
	struct scopes scopes = { 0 };

	while (offset && scopes.count < INLINED_MAX) {
		uint64_t at = blob->scopes + offset;

		offset = hotspot_packed(vm, &at);
		memmove(scopes.frames + 1, scopes.frames, scopes.count++ * sizeof(*scopes.frames));
		scopes.frames->method =
			hotspot_word(vm, blob->metadata + (hotspot_packed(vm, &at) - 1UL) * 8);
		/* It is stored plus one, and -1 is the entry of a synchronized method. */
		scopes.frames->bci = (int32_t)((hotspot_packed(vm, &at) ?: 1) - 1);
	}
	if (offset || scopes.frames->method != blob->method)
		scopes.count = 0;
	return scopes;
}

static uint64_t bytecodes(struct hotspot *vm, uint64_t method, uint64_t *size)
{
	uint64_t constant = hotspot_word(vm, method + vm->at.method_const);

	*size = hotspot_number(vm, constant + vm->at.const_code_size, 2);
	return constant + vm->at.const_size;
}

static int32_t packed_signed(struct hotspot *vm, uint64_t *at)
{
	uint32_t value = hotspot_packed(vm, at);

	return (int32_t)(value >> 1 ^ -(value & 1));
}

static uint32_t line_of(struct hotspot *vm, const struct java_frame *frame)
{
	uint64_t size, code = bytecodes(vm, frame->method, &size), at = code + size, step;
	uint32_t bci = 0, line = 0, best_bci = 0, best = 0, wanted = frame->bci;

	if (wanted >= size ||
	    !(hotspot_number(vm, code - vm->at.const_size + vm->at.const_flags, 1) &
	      HAS_LINE_TABLE))
		return 0;
	for (int i = 0; i <= UINT16_MAX && (step = hotspot_number(vm, at++, 1)); i++) {
		bci += step == 0xff ? (uint32_t)packed_signed(vm, &at) : step >> 3;
		line += step == 0xff ? (uint32_t)packed_signed(vm, &at) : step & 7;
		if (bci == wanted)
			return line;
		if (bci < wanted && bci >= best_bci) {
			best_bci = bci;
			best = line;
		}
	}
	return vm->reads_left ? best : 0;
}

/* 0 if this is not a method: a class and its constant pool point at each other. */
static uint64_t pool_of(struct hotspot *vm, uint64_t method)
{
	uint64_t pool = hotspot_word(vm, hotspot_word(vm, method + vm->at.method_const) +
						 vm->at.const_pool);
	uint64_t class = hotspot_word(vm, pool + vm->at.pool_holder);
	/* A method that is running when its class is redefined keeps the old pool. */
	uint64_t current = hotspot_word(vm, class + vm->at.class_pool);

	return class && hotspot_word(vm, current + vm->at.pool_holder) == class ? pool : 0;
}

bool hotspot_name_frame(struct hotspot *vm, const struct java_frame *frame, struct frame *named)
{
	uint64_t constant = hotspot_word(vm, frame->method + vm->at.method_const);
	uint64_t pool = pool_of(vm, frame->method);
	auto_free char *class = hotspot_class_name(vm, hotspot_word(vm, pool + vm->at.pool_holder));
	auto_free char *name =
		hotspot_constant(vm, pool, hotspot_number(vm, constant + vm->at.const_name, 2));

	/* The name of a hidden class, such as a lambda's, ends with its address. */
	if (!class || !name || strstr(class, "+0x"))
		return false;
	*named = (struct frame){
		.function = format_string("%s.%s", class, name),
		.file = hotspot_constant(vm, pool,
					 hotspot_number(vm, pool + vm->at.pool_source, 2)),
		.line = line_of(vm, frame),
	};
	return true;
}

struct walk {
	struct hotspot *vm;
	struct position at;
	struct java_stack stack;
};

static void add_scopes(struct walk *walk, const struct scopes *scopes)
{
	for (size_t i = scopes->count; i--;)
		*vec_push(&walk->stack.frames) = scopes->frames[i];
}

static struct position read_anchor(struct hotspot *vm, uint64_t anchor)
{
	uint64_t sp = hotspot_word(vm, anchor + vm->at.anchor_sp);

	return (struct position){ hotspot_word(vm, anchor + vm->at.anchor_pc)
					  ?: hotspot_word(vm, sp - 8),
				  sp, hotspot_word(vm, anchor + vm->at.anchor_fp) };
}

/* The caller of a frame that ends at `top` with a saved frame pointer and a return address. */
static struct position caller_at(struct hotspot *vm, uint64_t top)
{
	return (struct position){ hotspot_word(vm, top - 8), top, hotspot_word(vm, top - 16) };
}

/* The interpreter keeps its place in a register, and stores it only when it makes a call. */
static bool leave_interpreted(struct walk *walk, bool in_call)
{
	struct hotspot *vm = walk->vm;
	uint64_t fp = walk->at.fp, method = hotspot_word(vm, fp + METHOD_AT), size;
	uint64_t bci = hotspot_word(vm, fp + BYTECODE_AT) - bytecodes(vm, method, &size);

	if (fp < walk->at.sp + INTERPRETED_BYTES || !pool_of(vm, method) || (size && bci >= size))
		return false;
	*vec_push(&walk->stack.frames) =
		(struct java_frame){ method, in_call && size ? (int32_t)bci : -1 };
	walk->at = caller_at(vm, fp + 16);
	walk->at.sp = hotspot_word(vm, fp + SENDER_SP_AT);
	return true;
}

static bool leave_blob(struct walk *walk)
{
	struct hotspot *vm = walk->vm;
	struct blob blob = find_blob(vm, walk->at.pc);
	uint64_t pc = walk->at.pc, size = 0;

	if (blob.method) {
		if (pc == blob.deopt || pc == blob.deopt_mh)
			pc = hotspot_word(
				vm, walk->at.sp + hotspot_int(vm, blob.start + vm->at.original_pc));

		struct scopes scopes = read_scopes(vm, &blob, find_scope(vm, &blob, pc));

		bytecodes(vm, blob.method, &size);
		if (!size) /* a native method */
			scopes = (struct scopes){ { { blob.method, -1 } }, 1 };
		if (!scopes.count)
			return false;
		add_scopes(walk, &scopes);
	}
	walk->at = caller_at(vm, walk->at.sp + blob.frame_bytes);
	return blob.frame_bytes;
}

/* From a frame that is in a call, outwards. */
static void walk_callers(struct walk *walk, size_t frames_max)
{
	struct hotspot *vm = walk->vm;
	uint64_t call_stub = hotspot_word(vm, vm->at.call_stub_return);

	for (uint64_t last = 0; walk->at.sp > last && walk->stack.frames.count < frames_max;) {
		last = walk->at.sp;
		if (walk->at.pc == call_stub) {
			uint64_t wrapper = hotspot_word(vm, walk->at.fp + CALL_WRAPPER_AT);

			walk->at = read_anchor(vm, wrapper + vm->at.wrapper_anchor);
			walk->stack.complete = wrapper > last && !walk->at.sp;
		} else if (!(in_interpreter(vm, walk->at.pc) ? leave_interpreted(walk, true)
							     : leave_blob(walk))) {
			return;
		}
	}
}

static uint64_t read_code(void *vm, uint64_t address, size_t size)
{
	return hotspot_number(vm, address, size);
}

static bool follow(struct walk *walk, x86_visit_fn *visit, void *context)
{
	struct x86_state start = { .ip = walk->at.pc, .sp = walk->at.sp, .bp = walk->at.fp };

	return x86_follow((struct x86_memory){ walk->vm, read_code }, start, visit, context);
}

/* What the safepoints that a compiled method can reach next have in common. */
struct lookahead {
	struct hotspot *vm;
	struct blob blob;
	struct scopes usual, slow;
	uint64_t top; /* the end of the frame */
	bool uneven;  /* the paths do not agree on that */
};

static void keep_common(struct hotspot *vm, struct scopes *common, const struct scopes *other)
{
	if (!common->count)
		*common = *other;
	for (size_t i = 0; i < common->count; i++) {
		struct java_frame *ours = &common->frames[i];

		if (i == other->count || ours->method != other->frames[i].method) {
			common->count = i;
		} else if (ours->bci != other->frames[i].bci &&
			   line_of(vm, ours) != line_of(vm, &other->frames[i])) {
			ours->bci = -1;
			common->count = i + 1;
		}
	}
}

static bool visit_compiled(void *context, const struct x86_state *state)
{
	struct lookahead *ahead = context;
	struct hotspot *vm = ahead->vm;
	const struct blob *blob = &ahead->blob;
	struct scopes unknown = { { { blob->method, -1 } }, 1 };
	uint64_t top = state->sp + (state->flow == X86_RETURN ? 8 : blob->frame_bytes);

	if (state->flow == X86_END || !state->ip) { /* a trap, or a jump table */
		keep_common(vm,
			    state->ip && hotspot_number(vm, state->ip - 1, 1) == 0xf4
				    ? &ahead->slow
				    : &ahead->usual,
			    &unknown);
		return false;
	}
	if (state->ip < blob->code || state->ip > blob->end)
		return false;

	uint32_t offset = state->flow == X86_RETURN ? 0 : find_scope(vm, blob, state->ip);

	if (!offset && state->flow != X86_RETURN)
		return true;

	struct scopes scopes = read_scopes(vm, blob, offset);
	bool slow = state->flow == X86_CALL && find_blob(vm, state->target).is_slow_path;

	keep_common(vm, slow ? &ahead->slow : &ahead->usual, scopes.count ? &scopes : &unknown);
	ahead->uneven |= ahead->top && ahead->top != top;
	ahead->top = top;
	return false;
}

/*
 * The compiler records no line for most instructions, and the nearest record by address can belong
 * to code that never runs. jstack lets the thread run on to a safepoint. We follow its code there.
 */
static bool leave_running_method(struct walk *walk, const struct blob *blob)
{
	struct hotspot *vm = walk->vm;
	struct lookahead ahead = { .vm = vm, .blob = *blob };
	struct position at = walk->at;
	struct x86_state here = { .ip = at.pc, .sp = at.sp };
	bool all = !visit_compiled(&ahead, &here) || follow(walk, visit_compiled, &ahead);
	struct scopes unknown = { { { blob->method, -1 } }, 1 };

	if (ahead.uneven || !ahead.top)
		return false;
	add_scopes(walk, !all ? &unknown : ahead.usual.count ? &ahead.usual : &ahead.slow);
	walk->at = caller_at(vm, ahead.top);

	/* In the prologue and the epilogue, the caller's frame pointer is in the register. */
	uint64_t slot = ahead.top - 16;
	int16_t prologue = (int16_t)hotspot_number(vm, blob->start + vm->at.frame_complete, 2);

	if (slot < at.sp || (at.pc < blob->code + prologue && at.fp != slot))
		walk->at.fp = at.fp;
	return true;
}

struct way_out {
	struct hotspot *vm;
	struct position caller;
};

static bool follows_call(struct hotspot *vm, uint64_t pc)
{
	uint64_t before = hotspot_word(vm, pc - sizeof(before));
	const uint8_t *end = (const uint8_t *)(&before + 1);

	for (size_t length = 2; length <= CALL_LENGTH_MAX; length++)
		if (is_direct_call(end - length, length) || is_indirect_call(end - length, length))
			return true;
	return false;
}

static bool visit_native(void *context, const struct x86_state *state)
{
	struct way_out *out = context;
	struct hotspot *vm = out->vm;

	/* An indirect jump may be a tail call, as in a vtable stub or a PLT. */
	if (!out->caller.pc && (state->flow == X86_RETURN || !state->ip)) {
		uint64_t pc = hotspot_word(vm, state->sp);
		bool tail_call = state->sp % 16 == 8;

		if ((state->flow == X86_RETURN || tail_call) && follows_call(vm, pc))
			out->caller = (struct position){ pc, state->sp + 8, state->bp };
	}
	return !out->caller.pc;
}

/* Java code calls some stubs and C functions, such as the clock, without leaving a record. */
static bool leave_running(struct walk *walk)
{
	for (int i = 0; i < NATIVE_FRAMES_MAX; i++) {
		struct blob blob = find_blob(walk->vm, walk->at.pc);
		struct way_out out = { .vm = walk->vm };

		if (in_interpreter(walk->vm, walk->at.pc))
			return leave_interpreted(walk, false);
		if (blob.method)
			return leave_running_method(walk, &blob);
		follow(walk, visit_native, &out);
		if (out.caller.sp <= walk->at.sp)
			return false;
		walk->at = out.caller;
	}
	return false;
}

/* Whether the memory still is as it was read. */
static bool unchanged(struct hotspot *vm, uint64_t address, size_t bytes)
{
	auto_free uint64_t *now = must(malloc(bytes + 1));
	bool same = target_read(vm->target, address, now, bytes);

	for (size_t i = 0; same && i < bytes / 8; i++)
		same = now[i] == hotspot_word(vm, address + i * 8);
	return same;
}

struct java_stack hotspot_stack(struct hotspot *vm, uint64_t thread,
				const struct target_thread *registers, size_t frames_max)
{
	uint64_t anchor = thread + vm->at.thread_anchor;
	uint64_t base = hotspot_word(vm, thread + vm->at.stack_base);
	struct walk walk = { .vm = vm, .at = read_anchor(vm, anchor) };
	bool anchored = walk.at.sp;

	if (!anchored && hotspot_int(vm, thread + vm->at.thread_state) != THREAD_IN_JAVA)
		return (struct java_stack){ .complete = true };
	if (!anchored && registers && !registers->moving)
		walk.at = (struct position){ registers->ip, registers->sp, registers->bp };

	uint64_t sp = walk.at.sp;

	if (base - sp > hotspot_word(vm, thread + vm->at.stack_size))
		return walk.stack;
	if (anchored || leave_running(&walk))
		walk_callers(&walk, frames_max);
	if (!unchanged(vm, anchor, sizeof(struct position)) ||
	    !unchanged(vm, sp, MIN(base - sp, COMPARED_BYTES))) {
		vec_free(&walk.stack.frames);
		walk.stack.complete = false;
	}
	return walk.stack;
}

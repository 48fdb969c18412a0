/* Walks a Java thread's stack through interpreted, compiled and inlined frames. */
#include <sys/param.h>

#include "base/arch.h"
#include "runtimes/hotspot_code.h"
#include "base/x86.h"

/* From the frame pointer of an interpreted frame, and of the stub by which the JVM calls Java. */
#define SENDER_SP_AT (-1 * 8)
#define METHOD_AT (-3 * 8)
#define BYTECODE_AT (-8 * 8)
#define INTERPRETED_BYTES (9 * 8)
#define CALL_WRAPPER_AT (-6 * 8)

#define THREAD_IN_JAVA 8
#define NATIVE_FRAMES_MAX 16
#define COMPARED_BYTES (64 * 1024)

struct position {
	uint64_t pc, sp, fp;
};

struct walk {
	struct hotspot *vm;
	struct position at;
	struct java_stack stack;
};

static struct scopes method_alone(const struct blob *blob)
{
	return (struct scopes){ { { blob->method, -1 } }, 1 };
}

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
	uint64_t bci = hotspot_word(vm, fp + BYTECODE_AT) - hotspot_bytecodes(vm, method, &size);

	if (fp >= walk->at.sp + INTERPRETED_BYTES) {
		if (!hotspot_pool_of(vm, method) || (size && bci >= size))
			return false;
		*vec_push(&walk->stack.frames) =
			(struct java_frame){ method, in_call && size ? (int32_t)bci : -1 };
	} else if (in_call || fp <= walk->at.sp) { /* otherwise the frame is still being built */
		return false;
	}
	walk->at = caller_at(vm, fp + 16);
	walk->at.sp = hotspot_word(vm, fp + SENDER_SP_AT);
	return true;
}

static bool leave_blob(struct walk *walk)
{
	struct hotspot *vm = walk->vm;
	struct blob blob = hotspot_blob(vm, walk->at.pc);
	uint64_t pc = walk->at.pc, size = 0;

	if (blob.method) {
		if (pc == blob.deopt || pc == blob.deopt_mh)
			pc = hotspot_word(
				vm, walk->at.sp + hotspot_int(vm, blob.start + vm->at.original_pc));

		struct scopes scopes = hotspot_read_scopes(vm, &blob, hotspot_scope(vm, &blob, pc));

		hotspot_bytecodes(vm, blob.method, &size);
		if (!size) /* a native method */
			scopes = method_alone(&blob);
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
		} else if (!(hotspot_in_interpreter(vm, walk->at.pc) ? leave_interpreted(walk, true)
								     : leave_blob(walk))) {
			return;
		}
	}
}

static uint64_t read_code(void *vm, uint64_t address, size_t size)
{
	return hotspot_number(vm, address, size);
}

static bool follow(struct hotspot *vm, struct position from, x86_visit_fn *visit, void *context)
{
	struct x86_state start = { .ip = from.pc, .sp = from.sp, .bp = from.fp };

	return x86_follow((struct x86_memory){ vm, read_code }, start, visit, context);
}

/* The safepoints that a compiled method can reach next, by kind, as what each kind has in common.
 */
struct lookahead {
	struct hotspot *vm;
	struct blob blob;
	uint64_t from;
	struct scopes looping; /* they lead back to `from` */
	struct scopes slow, other;
	bool in_bare_loop; /* `from` leads back to itself with no safepoint */
	bool came_back;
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
			   hotspot_line_of(vm, ours) != hotspot_line_of(vm, &other->frames[i])) {
			ours->bci = -1;
			common->count = i + 1;
		}
	}
}

static bool is_inside(const struct blob *blob, uint64_t pc)
{
	return pc >= blob->code && pc <= blob->end;
}

/*
 * The record of a call is at its return address, where a jump may land too. That of a poll is at
 * the instruction, which is `test %eax, (register)`.
 */
static uint32_t safepoint_at(const struct lookahead *ahead, uint64_t pc, bool after_call)
{
	uint64_t code = hotspot_number(ahead->vm, pc, 3);

	if ((code & 0xf0) == 0x40) /* a REX prefix */
		code >>= 8;
	return after_call || (code & 0xb8ff) == 0x0085 ? hotspot_scope(ahead->vm, &ahead->blob, pc)
						       : 0;
}

static bool visit_way_back(void *context, const struct x86_state *state)
{
	struct lookahead *ahead = context;

	ahead->came_back |= state->ip == ahead->from && state->flow < X86_RETURN;
	return !ahead->came_back && is_inside(&ahead->blob, state->ip) &&
	       !safepoint_at(ahead, state->ip, state->flow == X86_CALL);
}

static void add_safepoint(struct lookahead *ahead, const struct x86_state *state, uint32_t offset)
{
	struct hotspot *vm = ahead->vm;
	struct scopes scopes = hotspot_read_scopes(vm, &ahead->blob, offset);
	bool slow = state->flow == X86_CALL && hotspot_blob(vm, state->target).is_slow_path;
	uint64_t top = state->sp + (state->flow == X86_RETURN ? 8 : ahead->blob.frame_bytes);

	ahead->came_back = false;
	if (offset && !slow)
		follow(vm, (struct position){ .pc = state->ip }, visit_way_back, ahead);
	if (!scopes.count)
		scopes = method_alone(&ahead->blob);
	keep_common(vm,
		    slow	       ? &ahead->slow
		    : ahead->came_back ? &ahead->looping
				       : &ahead->other,
		    &scopes);
	ahead->uneven |= ahead->top && ahead->top != top;
	ahead->top = top;
}

static bool visit_compiled(void *context, const struct x86_state *state)
{
	struct lookahead *ahead = context;

	if (state->flow == X86_TRAP)
		return false;
	if (state->flow == X86_UNKNOWN || !state->ip) { /* or a jump table */
		struct scopes unknown = method_alone(&ahead->blob);

		keep_common(ahead->vm, &ahead->other, &unknown);
		return false;
	}
	if (!is_inside(&ahead->blob, state->ip))
		return false;

	bool returns = state->flow == X86_RETURN;
	uint32_t offset = returns ? 0 : safepoint_at(ahead, state->ip, state->flow == X86_CALL);

	if (offset || returns)
		add_safepoint(ahead, state, offset);
	else
		ahead->in_bare_loop |= state->ip == ahead->from;
	return !offset;
}

/*
 * The compiler records no line for most instructions, and the nearest record by address can belong
 * to code that never runs. jstack lets the thread run on to a safepoint. We follow its code there.
 */
static bool leave_running_method(struct walk *walk, const struct blob *blob, bool in_call)
{
	struct hotspot *vm = walk->vm;
	struct position at = walk->at;
	struct lookahead ahead = { .vm = vm, .blob = *blob, .from = at.pc };
	struct scopes scopes = hotspot_read_scopes(vm, blob, safepoint_at(&ahead, at.pc, in_call));

	if (scopes.count) {
		ahead.top = at.sp + blob->frame_bytes;
	} else {
		bool all = follow(vm, at, visit_compiled, &ahead);

		if (ahead.looping.count)
			scopes = ahead.looping;
		else if (!all || ahead.in_bare_loop)
			scopes = method_alone(blob);
		else
			scopes = ahead.other.count ? ahead.other : ahead.slow;
	}
	if (ahead.uneven || !ahead.top)
		return false;
	add_scopes(walk, &scopes);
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
		struct blob blob = hotspot_blob(walk->vm, walk->at.pc);
		struct way_out out = { .vm = walk->vm };

		if (hotspot_in_interpreter(walk->vm, walk->at.pc))
			return leave_interpreted(walk, false);
		if (blob.method)
			return leave_running_method(walk, &blob, i > 0);
		follow(walk->vm, walk->at, visit_native, &out);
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

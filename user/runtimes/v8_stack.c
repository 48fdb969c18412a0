#include "runtimes/v8_stack.h"

#include <string.h>
#include <sys/param.h>

#include "symbols/bytes.h"

#define PAGE 4096
#define STACK_BYTES_MAX (8 << 20)
#define ISOLATE_BYTES (64 << 10)
#define BELOW_LIMIT (128 << 10) /* how far C++ code may run past JavaScript's stack limit */
#define CODE_BYTES_MAX (256 << 10)
#define TABLE_BYTES_MAX (1 << 20)
#define HANDLER_DISTANCE 4
#define INLINING_DEPTH_MAX 32

/* From the frame pointer, on x86-64. */
enum slot {
	SLOT_RETURN = 8,
	SLOT_CALLER = 0,
	SLOT_MARKER = -8, /* twice the frame's type; a JavaScript frame has its context here */
	SLOT_FUNCTION = -16,
	SLOT_BYTECODE = -32,
	SLOT_BYTECODE_OFFSET = -40,
	SLOT_OUTER_EXIT = -64, /* of an entry frame */
};

/* The C library's thread block lies above the stack, and begins with pointers to itself. */
static void copy_stack(struct v8 *v8, struct v8_stack *stack)
{
	uint64_t page[PAGE / V8_WORD], sp = stack->thread->sp;

	for (uint64_t at = sp; at - sp < STACK_BYTES_MAX;) {
		size_t count = v8_read(v8, at, page, PAGE - at % PAGE) / V8_WORD;

		for (size_t i = 0; i < count; i++, at += V8_WORD) {
			if (page[i] == at && i + 2 < count && page[i + 2] == at &&
			    page[i + 1] != at && stack->thread->tid != v8->target->request.pid)
				return;
			*vec_push(&stack->words) = page[i];
		}
		if (!count)
			return;
	}
}

static bool on_stack(const struct v8_stack *stack, uint64_t address)
{
	return !(address % V8_WORD) && (address - stack->thread->sp) / V8_WORD < stack->words.count;
}

static uint64_t slot(const struct v8_stack *stack, uint64_t fp, enum slot offset)
{
	uint64_t at = fp + offset;

	return on_stack(stack, at) ? stack->words.items[(at - stack->thread->sp) / V8_WORD] : 0;
}

/* Helper threads point to an isolate too. It belongs to the one whose stack its limit is in. */
static bool is_own_isolate(struct v8 *v8, const struct v8_stack *stack, uint64_t address)
{
	const struct dump_request *request = &v8->target->request;
	struct {
		uint64_t cage, self, limit;
	} head;

	v8_read(v8, address, &head, sizeof(head));
	if (head.self != address)
		return false;

	uint64_t bottom = head.limit - BELOW_LIMIT, height = stack->thread->sp - bottom;

	for (uint32_t i = 0; i < request->thread_count; i++)
		if (request->threads[i].sp - bottom < height)
			return false;
	return height < STACK_BYTES_MAX;
}

static bool is_marked(const struct v8_stack *stack, uint64_t fp, int32_t type)
{
	return type && slot(stack, fp, SLOT_MARKER) == 2UL * type;
}

static bool is_exit(const struct v8 *v8, const struct v8_stack *stack, uint64_t fp)
{
	return is_marked(stack, fp, v8->frame.exit) ||
	       is_marked(stack, fp, v8->frame.builtin_exit) ||
	       is_marked(stack, fp, v8->frame.callback_exit) ||
	       is_marked(stack, fp, v8->frame.accessor_exit);
}

/*
 * The frame by which JavaScript called C++, or 0. Old frames lie about in C++ frames' buffers, so
 * it comes from the isolate, which has it shortly before the address of the innermost handler.
 */
static uint64_t last_exit(struct v8 *v8, const struct v8_stack *stack)
{
	static uint64_t words[ISOLATE_BYTES / V8_WORD];

	v8_read(v8, stack->isolate, words, sizeof(words));
	for (size_t i = 0; i + HANDLER_DISTANCE < ARRAY_SIZE(words); i++)
		for (size_t k = 1; k <= HANDLER_DISTANCE && is_exit(v8, stack, words[i]); k++)
			if (words[i + k] > words[i] && on_stack(stack, words[i + k]))
				return words[i];
	return 0;
}

static uint64_t take_varint(struct bytes bytes, size_t *at)
{
	uint64_t number = 0;

	for (int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = bytes_u8(bytes, (*at)++);

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return number;
}

/* Empty unless all of it could be read. */
static struct bytes read_bytes(struct v8 *v8, uint64_t array, uint64_t header,
			       uint8_t copy[TABLE_BYTES_MAX])
{
	size_t size = (uint32_t)v8_smi(v8_field(v8, array, V8_WORD));
	bool whole = size <= TABLE_BYTES_MAX && v8_type(v8, array) != v8->type.oddball &&
		     v8_read(v8, array - 1 + header, copy, size) == size;

	return (struct bytes){ copy, whole ? size : 0 };
}

/* A source position table's last entry at or before `offset`, or 0. */
static uint64_t position_at(struct v8 *v8, uint64_t table, uint64_t offset)
{
	static uint8_t copy[TABLE_BYTES_MAX];
	struct bytes bytes = read_bytes(v8, table, 2 * V8_WORD, copy);
	uint64_t position = 0, code = -1;

	/* Entries are differences. The low bits of the first are flags, and of the second a sign.
	 */
	for (size_t at = 0; at < bytes.size;) {
		code += take_varint(bytes, &at) >> (v8->major >= 14 ? 2 : 1);
		if ((int64_t)code > (int64_t)offset)
			break;

		uint64_t step = take_varint(bytes, &at);

		position += step >> 1 ^ -(step & 1);
	}
	return position;
}

static int32_t script_offset(uint64_t position)
{
	return position & 1 ? -1 : (int32_t)(position >> 1 & 0x3fffffff) - 1;
}

static void add_frame(struct v8_stack *stack, uint64_t shared, int32_t position)
{
	if (stack->frame_count < V8_FRAMES_MAX)
		stack->frames[stack->frame_count++] = (struct v8_frame){ shared, position };
}

/* Compiled code can take over an interpreted frame, so only the return address tells them apart. */
static bool is_interpreted(struct v8 *v8, uint64_t pc)
{
	/* call *%rcx; mov -0x20(%rbp),%r12 */
	static const uint8_t dispatch[] = { 0xff, 0xd1, 0x4c, 0x8b, 0x65, 0xe0 };
	uint8_t code[sizeof(dispatch)];

	v8_read(v8, pc - 2, code, sizeof(code));
	return !memcmp(code, dispatch, sizeof(code));
}

static int32_t bytecode_position(struct v8 *v8, uint64_t bytecode, uint64_t offset)
{
	uint64_t table = v8_field(v8, bytecode, (v8->major >= 12 ? 3 : 4) * V8_WORD);

	if (v8_type(v8, bytecode) != v8->type.bytecode ||
	    offset >= (uint32_t)v8_smi(v8_field(v8, bytecode, V8_WORD)))
		return -1;
	return script_offset(position_at(v8, table, offset));
}

/* Kinds of code: baseline, then Maglev, then TurboFan. */
enum {
	TURBOFAN_AFTER_BASELINE = 2,
	CODE_KIND_MASK = 15
};

struct code {
	uint64_t data;	 /* for deoptimisation; of baseline code, its bytecode */
	uint64_t table;	 /* of source positions; of baseline code, of bytecode offsets */
	uint64_t offset; /* of the pc */
	int64_t kind;
};

/* The nearest header before `pc`. The caller checks that the code is its frame's. */
static struct code code_at(struct v8 *v8, uint64_t pc)
{
	uint64_t page[PAGE / V8_WORD], data = (v8->major >= 12 ? 1 : 2) * V8_WORD;
	bool split = v8->type.stream;

	for (uint64_t end = pc & -V8_WORD, start; pc - end < CODE_BYTES_MAX; end = start) {
		start = (end - 1) & -PAGE;
		for (size_t i = v8_read(v8, start, page, end - start) / V8_WORD; i--;) {
			uint64_t at = start + i * V8_WORD;

			if (!v8_is_native(page[i] - 1) ||
			    v8_type(v8, at + 1) != (split ? v8->type.stream : v8->type.code))
				continue;

			uint64_t code = split ? v8_word(v8, at + V8_WORD) : at + 1;

			return (struct code){
				v8_field(v8, code, data), v8_field(v8, code, data + V8_WORD),
				pc - at - (split ? v8->at.stream_start : v8->at.code_start),
				(int64_t)v8_field(v8, code, v8->at.code_flags) & CODE_KIND_MASK
			};
		}
	}
	return (struct code){};
}

/* Baseline code's table has the length of its prologue, and then of the code for each bytecode. */
static int32_t baseline_position(struct v8 *v8, struct code code)
{
	static uint8_t copies[2][TABLE_BYTES_MAX];
	struct bytes table = read_bytes(v8, code.table, 2 * V8_WORD, copies[0]);
	struct bytes bytecode = read_bytes(v8, code.data, v8->at.bytecode, copies[1]);
	size_t at = 0, offset = 0;

	for (uint64_t end = take_varint(table, &at); end <= code.offset && at < table.size;) {
		end += take_varint(table, &at);
		if (end > code.offset)
			return bytecode_position(v8, code.data, offset);

		/* The first two bytecodes are prefixes, which widen the operands of the next. */
		size_t first = bytes_u8(bytecode, offset), width = first < 2 ? first + 1 : 0;
		size_t size = v8->bytecode_sizes[width][bytes_u8(bytecode, offset + !!width)];

		if (!size)
			break;
		offset += size + !!width;
	}
	return -1;
}

static uint64_t element(struct v8 *v8, uint64_t array, uint64_t index)
{
	return v8_field(v8, array, (2 + index) * V8_WORD) & ~2UL; /* it may be a weak reference */
}

/*
 * The functions that were inlined at the pc, and the frame's own. Only a call has a sure line, and
 * only in TurboFan's code: Maglev leaves some calls out of its table.
 */
static bool add_optimised(struct v8 *v8, struct v8_stack *stack, uint64_t shared, struct code code,
			  bool at_call)
{
	uint64_t owner = element(v8, code.data, v8->at.inlinings - 1);
	uint64_t inlinings = element(v8, code.data, v8->at.inlinings);
	uint64_t literals = element(v8, code.data, v8->at.literals);

	if (code.kind != v8->baseline_kind + TURBOFAN_AFTER_BASELINE ||
	    (owner != shared && v8_field(v8, owner, V8_WORD) != shared))
		return false;

	uint64_t position = position_at(v8, code.table, code.offset);

	for (int depth = 0; depth < INLINING_DEPTH_MAX; depth++) {
		uint64_t inlining = position >> 31 & 0xffff, entry = (2 * inlining) * V8_WORD;
		int32_t literal = inlining ? (int32_t)v8_field(v8, inlinings, entry + V8_WORD) : -1;

		add_frame(stack, literal < 0 ? shared : element(v8, literals, literal),
			  at_call ? script_offset(position) : -1);
		if (!inlining)
			break;
		position = v8_field(v8, inlinings, entry);
	}
	return true;
}

/* The interpreter stores its place in the frame only when it calls out. */
enum callee {
	CALLEE_NONE,
	CALLEE_NATIVE,
	CALLEE_SCRIPT
};

static void add_function(struct v8 *v8, struct v8_stack *stack, uint64_t fp, uint64_t pc,
			 enum callee callee)
{
	uint64_t shared = v8_field(v8, slot(stack, fp, SLOT_FUNCTION), v8->at.shared);

	if (is_interpreted(v8, pc)) {
		uint64_t offset =
			v8_smi(slot(stack, fp, SLOT_BYTECODE_OFFSET)) + 1L - v8->at.bytecode;

		add_frame(stack, shared,
			  callee ? bytecode_position(v8, slot(stack, fp, SLOT_BYTECODE), offset)
				 : -1);
		return;
	}

	bool builtin = v8_type(v8, v8_field(v8, shared, v8->at.script)) == v8->type.oddball;
	struct code code =
		builtin ? (struct code){ 0 } : code_at(v8, pc - (pc != stack->thread->ip));

	if (code.data && code.data == slot(stack, fp, SLOT_BYTECODE))
		add_frame(stack, shared, callee ? baseline_position(v8, code) : -1);
	else if (!add_optimised(v8, stack, shared, code, callee == CALLEE_SCRIPT))
		add_frame(stack, shared, -1);
}

/* Follows frame pointers to where C++ entered JavaScript. Returns that frame, or 0. */
static uint64_t walk(struct v8 *v8, struct v8_stack *stack, uint64_t fp, uint64_t pc,
		     enum callee callee)
{
	for (uint64_t inner = 0; fp > inner && on_stack(stack, fp);) {
		if (is_marked(stack, fp, v8->frame.entry) ||
		    is_marked(stack, fp, v8->frame.construct_entry))
			return fp;
		if (stack->frame_count < V8_FRAMES_MAX && slot(stack, fp, SLOT_MARKER) & 1 &&
		    v8_is_function(v8, slot(stack, fp, SLOT_FUNCTION))) {
			add_function(v8, stack, fp, pc, callee);
			callee = CALLEE_SCRIPT;
		}
		inner = fp;
		pc = slot(stack, fp, SLOT_RETURN);
		fp = slot(stack, fp, SLOT_CALLER);
	}
	return 0;
}

/* A job that is not to be killed is not stopped, and a thread that slept may have woken. */
static bool is_unchanged(struct v8 *v8, const struct v8_stack *stack)
{
	struct v8_stack again = { .thread = stack->thread };

	copy_stack(v8, &again);

	bool same = again.words.count && again.words.count == stack->words.count &&
		    !memcmp(again.words.items, stack->words.items, again.words.count * V8_WORD);

	vec_free(&again.words);
	return same;
}

void v8_stack_read(struct v8 *v8, const struct target_thread *thread, struct v8_stack *stack)
{
	*stack = (struct v8_stack){ .thread = thread };
	copy_stack(v8, stack);
	/* Node.js has it in its outermost frames. */
	for (size_t i = stack->words.count; i-- && !stack->isolate;) {
		uint64_t word = stack->words.items[i];

		if (v8_is_native(word) && !on_stack(stack, word) && is_own_isolate(v8, stack, word))
			stack->isolate = word;
	}
	if (!stack->isolate || !v8->known)
		return;

	uint64_t fp = last_exit(v8, stack);
	enum callee callee = fp ? CALLEE_NATIVE : CALLEE_NONE;

	if (!fp && thread->syscall < 0)
		fp = thread->bp;
	while (fp) {
		size_t before = stack->frame_count;
		uint64_t entry = walk(v8, stack, fp, thread->ip, callee);

		stack->frame_count = entry ? stack->frame_count : before;
		stack->in_script |= entry;
		fp = slot(stack, entry, SLOT_OUTER_EXIT);
		fp = fp > entry && is_exit(v8, stack, fp) ? fp : 0;
		callee = CALLEE_NATIVE;
	}
	if (stack->frame_count && !is_unchanged(v8, stack))
		stack->frame_count = 0;
}

void v8_stack_put(struct v8 *v8, const struct v8_stack *stack)
{
	for (size_t i = 0; i < stack->frame_count; i++) {
		auto_v8_function struct v8_function function = {};

		if (v8_function_read(v8, stack->frames[i].shared, &function))
			put_frame(v8->target, function.name, function.file,
				  v8_line(v8, &function, stack->frames[i].position));
	}
}

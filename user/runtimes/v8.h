/* Objects in V8's heap, through the v8dbg_* constants that it exports for debuggers. */
#pragma once

#include "base/memory.h"
#include "runtimes/target.h"

#define V8_WORD 8UL
#define V8_SLOTS_MAX 4096

struct v8_lines {
	uint64_t script;
	VEC(uint32_t) ends;
};

struct v8 {
	struct target *target;
	int major;
	bool known; /* its layout; without that every object has the type V8_NO_TYPE */
	struct {
		int32_t function, last_function, shared, script, scope, bytecode, code, stream;
		int32_t object, array, number, oddball, symbol, first_context, last_context;
	} type;
	struct {
		int32_t shared, context, name, script, bytecode, descriptors, locals, dictionary;
		int32_t code_flags, code_start, stream_start, literals, inlinings;
	} at;
	struct {
		int32_t entry, construct_entry, exit, builtin_exit, callback_exit, accessor_exit;
	} frame;
	uint8_t bytecode_sizes[3][UINT8_MAX + 1]; /* by the width of the operands */
	int32_t baseline_kind;			  /* of code */
	VEC(struct v8_lines) scripts;
	uint64_t reads_left, source_left; /* bound the work that a hostile heap can cause */
};

struct v8_function {
	char *name, *file; /* `file` is nullptr for a builtin or evaluated code */
	uint64_t script;
	int32_t start, end; /* in the script's source; negative if unknown */
};

#define V8_NO_TYPE (-1)

void v8_open(struct v8 *v8, struct target *target);
void v8_close(struct v8 *v8);

/* These give zeros once the reads have been used up. v8_read() returns the bytes that it got. */
size_t v8_read(struct v8 *v8, uint64_t address, void *to, size_t size);
uint64_t v8_word(struct v8 *v8, uint64_t address);
uint64_t v8_field(struct v8 *v8, uint64_t object, uint64_t offset);

static inline bool v8_is_smi(uint64_t value)
{
	return !(uint32_t)value;
}

static inline int32_t v8_smi(uint64_t value)
{
	return (int32_t)(value >> 32);
}

/* Whether a word may point to a C++ object. */
static inline bool v8_is_native(uint64_t word)
{
	return !(word % V8_WORD) && (uint32_t)word && word >> 16 && !(word >> 47);
}

int v8_type(struct v8 *v8, uint64_t value);
bool v8_is_function(struct v8 *v8, uint64_t value);
bool v8_is_true(struct v8 *v8, uint64_t value);
/* Negative if it is no number. */
double v8_number(struct v8 *v8, uint64_t value);
/* Copies up to `most` slots of an array or a context. Returns how many. */
size_t v8_slots(struct v8 *v8, uint64_t array, uint64_t *slots, size_t most);
/* An own property whose key is that string, or a symbol so described. 0 if there is none. */
uint64_t v8_property(struct v8 *v8, uint64_t object, const char *name);

/* From a SharedFunctionInfo. A function without a name is called after its first line. */
bool v8_function_read(struct v8 *v8, uint64_t shared, struct v8_function *function);
void v8_function_free(struct v8_function *function);
/* 0 unless the position is within the function. */
uint32_t v8_line(struct v8 *v8, const struct v8_function *function, int32_t position);

#define auto_v8_function __attribute__((cleanup(v8_function_free)))

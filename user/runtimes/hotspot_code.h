/* From an address in generated code to methods and lines. */
#pragma once

#include "runtimes/hotspot.h"

#define INLINED_MAX 64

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

/* Its start is 0 if `pc` is not in generated code. */
struct blob hotspot_blob(struct hotspot *vm, uint64_t pc);
bool hotspot_in_interpreter(struct hotspot *vm, uint64_t pc);
/* Only calls and safepoint polls are described. Gives an offset among the scopes, or 0. */
uint32_t hotspot_scope(struct hotspot *vm, const struct blob *blob, uint64_t pc);
/* There are none unless the chain ends in the blob's own method. */
struct scopes hotspot_read_scopes(struct hotspot *vm, const struct blob *blob, uint32_t offset);
uint64_t hotspot_bytecodes(struct hotspot *vm, uint64_t method, uint64_t *size);
uint32_t hotspot_line_of(struct hotspot *vm, const struct java_frame *frame);
/* 0 if this is not a method: a class and its constant pool point at each other. */
uint64_t hotspot_pool_of(struct hotspot *vm, uint64_t method);

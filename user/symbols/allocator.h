/* Where an ELF file has the functions of an allocator. Positions are offsets in the file. */
#pragma once

#include <stdint.h>

#include "bpf/heap_types.h"

#define ALLOCATOR_FUNCTIONS 32
#define ALLOCATOR_RETURNS 4

struct allocator_function {
	uint64_t entry; /* 0 if the file does not define it */
	/*
	 * Of a HEAP_NEW: the instructions by which it returns. A uretprobe would replace the return
	 * address, and an exception that met the replacement would end the program.
	 */
	uint64_t returns[ALLOCATOR_RETURNS];
};

/* Bit N stands for function N. */
struct allocator {
	uint32_t named; /* among its dynamic symbols, so it may call them in another file */
	struct allocator_function functions[ALLOCATOR_FUNCTIONS];
};

enum heap_call allocator_call(unsigned function);
/* Whether a program may be taken to call it, though no file names it. */
bool allocator_is_basic(unsigned function);

/* For the helper. All zeros for a file with no malloc() of its own, apart from `named`. */
struct allocator allocator_of(int fd);

/* One step up a sparse stack. Throughout, zero stands for a value that was not kept. */
#pragma once

#include <elfutils/libdw.h>

#include "bpf/stack_types.h"

struct registers {
	uint64_t ip, sp, bp, bx;
};

uint64_t stack_word(const struct raw_stack *stack, uint64_t address);

/* Turns `registers` into the caller's, unless the rules need something that is not known. */
bool cfi_step(Dwarf_Frame *rules, const struct raw_stack *stack, struct registers *registers);

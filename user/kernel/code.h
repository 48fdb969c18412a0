/* The instructions of a linked and relocated program, and the loader's edits to them. */
#pragma once

#include <linux/bpf.h>

#include "base/memory.h"

#define CODE_LICENSE "Dual BSD/GPL"

/* A program that returns 0. */
extern const struct bpf_insn code_nothing[2];

struct code {
	VEC(struct bpf_insn) instructions;
	VEC(struct bpf_func_info) functions;
	VEC(struct bpf_line_info) lines;
};

/* The features that it tests for, with has(), in the parts that `features` leave reachable. */
unsigned code_features_tested(const struct code *code, unsigned features);

/* A place in a program array, whose program takes over the event. */
struct handover {
	int array, index;
};

/*
 * A copy with every has() decided, and without what cannot be reached then. With a `handover` it
 * starts by trying that.
 */
struct code code_specialise(const struct code *code, unsigned features,
			    const struct handover *handover);

/* A program that only tries the handover. */
struct code code_forward(const struct handover *handover);

void code_free(struct code *code);

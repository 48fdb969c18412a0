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

/*
 * A copy with every has() decided, and without what cannot be reached then. Unless `successors` is
 * -1, it starts by handing over to the program in that program array, if there is one.
 */
struct code code_specialise(const struct code *code, unsigned features, int successors);

void code_free(struct code *code);

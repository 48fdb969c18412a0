/*
 * The programs of the BPF object. libbpf links and relocates them; we load them ourselves, so that
 * each is verified only if it is needed, only with the features needed, and beside the others.
 */
#pragma once

#include <bpf/libbpf.h>

#include "kernel/kernel_types.h"

struct programs;

/* Before the object is opened, with these options. */
struct programs *programs_new(struct bpf_object_open_opts *options);
/* Makes the maps, and relocates the programs that have autoload set. */
int programs_prepare(struct programs *programs, struct bpf_object_skeleton *skeleton,
		     const struct kernel_types *types);
void programs_free(struct programs *programs);

/* Marks one for the next programs_load(). */
void programs_want(struct programs *programs, const struct bpf_program *which);

/*
 * Loads those that are wanted. Hooks get at least `features`: one that was loaded with less hands
 * over to a full copy of itself, between two events, so that none is seen twice or not at all.
 */
int programs_load(struct programs *programs, unsigned features);

/* Before a hook's first load: it is to have understudies. */
void programs_cover(struct programs *programs, const struct bpf_program *which);
/* Loads a program that runs such a hook, but is another to the kernel. The caller owns the fd. */
int programs_load_understudy(struct programs *programs, const struct bpf_program *which);

/* -1 unless it is loaded. */
int programs_fd(const struct programs *programs, const struct bpf_program *which);

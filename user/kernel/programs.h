/*
 * Loads programs on several threads, and at different times. libbpf loads an object only once, and
 * its programs one after another. So one copy of the object has the maps and loads no program, and
 * each thread loads its share of the programs from another copy, which reuses those maps.
 *
 * A program is named by its counterpart in the first copy, as in `bpf->progs.on_switch`.
 */
#pragma once

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "bpf/heap_types.h"
#include "bpf/write_types.h"

#include "bursar.skel.h"

struct programs;

/* Starts a thread that prepares the first load, so call it before reading the kernel's BTF. */
struct programs *programs_new(void);
/* Opens the first copy, whose maps and constants can then be set up. */
int programs_open(struct programs *programs, const struct btf *kernel, struct bursar_bpf **bpf);
int programs_make_maps(struct programs *programs);
void programs_free(struct programs *programs);

/* Marks one for the next programs_load(), unless it is loaded. `size` balances the threads. */
void programs_want(struct programs *programs, const struct bpf_program *which, unsigned size);
int programs_load(struct programs *programs);
/*
 * Loads one in the background after a pause, so that a short run ends without it. To want it ends
 * the pause, or waits for that load. For at most one program.
 */
void programs_load_later(struct programs *programs, const struct bpf_program *which);
/*
 * Starts to load those that are wanted in the background. To want one of them again waits for that
 * load. Only the first call that finds any does so; after it they are left to programs_load().
 */
void programs_load_ahead(struct programs *programs);
/* Whether that load is under way. */
bool programs_are_loading(const struct programs *programs);

/* nullptr unless it is loaded. */
struct bpf_program *programs_get(const struct programs *programs, const struct bpf_program *which);

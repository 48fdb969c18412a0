/*
 * Everything that reads the workload's ELF files. They are hostile, so the parsing happens in a
 * helper process with no privileges, started on first use and again if it crashes or hangs.
 * These calls wait for the helper, so the event loop leaves them to a worker.
 */
#pragma once

#include <stdint.h>
#include <sys/uio.h>

#include "bpf/python_types.h"
#include "bpf/stack_types.h"
#include "symbols/allocator.h"
#include "symbols/stack.h"

struct symbols;

/* Gives a file's path and a readable fd, which the callee keeps; or -1 and maybe a path. */
typedef int symbols_file_fn(void *context, uint64_t file, const char **path);

struct symbols *symbols_new(symbols_file_fn *find_file, void *context);
void symbols_free(struct symbols *symbols);

struct python_frames {
	struct python_stack raw;
	struct iovec codes[PYTHON_FRAMES]; /* each frame's python_code; empty if it is unknown */
};

/*
 * Adds the frames of `raw` and of `python`, which may be nullptr, to `stack`. It ends early rather
 * than guess, and fails with the helper.
 */
int symbols_stack(struct symbols *symbols, const struct raw_stack *raw,
		  const struct python_frames *python, struct stack *stack);

#define SCALE_MAX 10

struct instrumentation {
	const char *name; /* "AddressSanitizer", ...; static; nullptr for a plain program */
	double scale;	  /* 1 for a plain program */
};

/* Whether the executable open at `fd` was built with a sanitizer or Go's race detector. */
struct instrumentation symbols_instrumentation(struct symbols *symbols, int fd);

/* The allocator in the file open at `fd`. All zeros if the file or the helper fails. */
struct allocator symbols_allocator(struct symbols *symbols, int fd);

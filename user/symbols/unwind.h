#pragma once

#include "symbols/image.h"
#include "symbols/protocol.h"

struct unwound_frame {
	uint32_t module; /* NO_MODULE for a run of frames in code that has no file */
	uint64_t offset;
	const struct site *site; /* nullptr without the file */
	uint64_t sp;
};

/* The image of one of the stack's modules, or nullptr if its file cannot be had. */
typedef struct image *module_image_fn(void *context, uint32_t module);

/* Fills `frames`, innermost first, as far as they are certain. Returns how many. */
size_t unwind(const struct raw_stack *stack, module_image_fn *find_image, void *context,
	      struct unwound_frame frames[MAX_FRAMES]);

/* Puts a script's frames among the native ones. For the sandbox only. */
#pragma once

#include "symbols/python.h"
#include "symbols/stack.h"
#include "symbols/unwind.h"

struct script_source {
	const struct request *request;
	void *context;
	module_image_fn *find_image;
	/* The code of one of the request's Python frames, or nullptr. It lasts until the next call.
	 */
	const struct python_code *(*find_code)(void *context, uint32_t frame);
	void (*put)(void *context, const struct unwound_frame *frame, const struct place *place,
		    enum frame_kind kind);
};

/* Calls `put` for each frame of either kind, innermost first. */
void script_merge(const struct script_source *source, const struct unwound_frame *frames,
		  size_t count);

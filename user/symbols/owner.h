/* Whose code a frame is, by its file and its function. */
#pragma once

#include "symbols/stack.h"

enum owner {
	OWNER_USER,
	OWNER_PACKAGE,
	OWNER_FRAMEWORK,
	OWNER_STANDARD_LIBRARY,
	OWNER_INTERPRETER,
};

enum owner frame_owner(const struct frame *frame);
bool frame_in_libc(const struct frame *frame);

/*
 * What bursar and its helper say to each other, a datagram at a time. bursar sends a request. The
 * helper asks for the files that it lacks, getting one byte and maybe an fd for each, then answers.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/message.h"
#include "bpf/python_types.h"
#include "bpf/stack_types.h"

#define MAX_FRAMES 64 /* native ones */
#define NO_MODULE UINT32_MAX
#define DEBUG_ROOT "/usr/lib/debug/"

enum request_kind {
	REQUEST_STACK,
	REQUEST_RUNTIME,   /* about the fd that comes with it */
	REQUEST_ALLOCATOR, /* likewise */
};

struct request {
	uint64_t kind;
	struct raw_stack stack;
	struct python_stack python;
};

enum reply_kind {
	REPLY_NEED_MODULE,     /* value: an index into the stack's modules */
	REPLY_NEED_DEBUG_FILE, /* body: a path under DEBUG_ROOT */
	REPLY_NEED_DEBUG_LINK, /* value: a module times LINK_PLACES, plus a place; body: a name */
	REPLY_NEED_CODE, /* value: a Python frame's index; its python_code is sent, not an fd */
	REPLY_STACK,	 /* body: frames */
	REPLY_RUNTIME,	 /* value: an enum runtime */
	REPLY_ALLOCATOR, /* body: a struct allocator, and a terminator */
};

struct reply {
	uint32_t kind, value;
	char body[96 * 1024];
};

#define REPLY_HEADER offsetof(struct reply, body)

/* Followed by the function and the file, each with its terminator and empty if unknown. */
struct wire_frame {
	uint64_t offset;
	uint32_t module, line;
	uint64_t kind;
};

enum runtime {
	RUNTIME_PLAIN,
	RUNTIME_ASAN,
	RUNTIME_MSAN,
	RUNTIME_TSAN,
	RUNTIME_GO_RACE,
	RUNTIME_COUNT,
};

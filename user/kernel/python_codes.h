/* The Python code objects that recorded stacks refer to. Their contents are not parsed here. */
#pragma once

#include "base/memory.h"
#include "bpf/event_types.h"

struct known_code {
	__u64 id;
	unsigned references;
	bool in_use;
	size_t size;
	char bytes[]; /* the beginning of a struct python_code */
};

struct python_codes {
	void *by_id;
	VEC(struct known_code *) all;
	size_t bytes, kept_count, kept_bytes; /* the last two: after the last trim */
};

/* A reference, or nullptr. Both are for the loop's thread, and the second takes nullptr. */
struct known_code *python_code_get(const struct python_codes *codes, __u64 id);
void python_code_put(struct known_code *code);

void python_codes_learn(struct python_codes *codes, const struct python_code_event *event);
/* Once there are many, forgets those that no stack in the kernel refers to. */
void python_codes_trim(struct python_codes *codes, int stacks_map, int announced_map);
void python_codes_free(struct python_codes *codes);

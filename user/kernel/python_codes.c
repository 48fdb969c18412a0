#include "kernel/python_codes.h"

#include <bpf/bpf.h>
#include <search.h>
#include <string.h>
#include <sys/param.h>

#define NEW_CODES_MAX (PYTHON_CODES / 4)
#define NEW_BYTES_MAX (8 << 20)
#define BYTES_MAX (64 << 20) /* past this the oldest go, in use or not */

static int by_id(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(__u64));
}

static struct known_code *find(const struct python_codes *codes, __u64 id)
{
	struct known_code **found = tfind(&id, &codes->by_id, by_id);

	return found ? *found : nullptr;
}

struct known_code *python_code_get(const struct python_codes *codes, __u64 id)
{
	struct known_code *code = find(codes, id);

	if (code)
		code->references++;
	return code;
}

void python_code_put(struct known_code *code)
{
	if (code && !--code->references)
		free(code);
}

void python_codes_learn(struct python_codes *codes, const struct python_code_event *event)
{
	size_t size = offsetof(struct python_code, bytes);

	if (find(codes, event->id))
		return;
	for (int part = 0; part < PYTHON_PARTS; part++)
		size += event->code.sizes[part];

	struct known_code *code = must(malloc(sizeof(*code) + size));

	/* It outlasts one trim, since the stack that it was sent for may not be stored yet. */
	*code = (struct known_code){ event->id, .references = 1, .in_use = true, .size = size };
	memcpy(code->bytes, &event->code, size);
	must(tsearch(code, &codes->by_id, by_id));
	*vec_push(&codes->all) = code;
	codes->bytes += size;
}

static void mark_those_in_use(struct python_codes *codes, int stacks)
{
	struct stored_stack stored;
	const struct python_stack *python = &stored.event.python;
	__u64 id = 0;

	/* The walk starts again whenever its key has been deleted, so it needs a bound. */
	for (int left = 4 * STACKS_STORED; left && !bpf_map_get_next_key(stacks, &id, &id);
	     left--) {
		if (bpf_map_lookup_elem(stacks, &id, &stored))
			continue;
		for (size_t i = 0; i < MIN(python->count, PYTHON_FRAMES); i++) {
			struct known_code *code = find(codes, python->frames[i].code);

			if (code)
				code->in_use = true;
		}
	}
}

void python_codes_trim(struct python_codes *codes, int stacks_map, int announced_map)
{
	size_t kept = 0;

	if (codes->all.count - codes->kept_count < NEW_CODES_MAX &&
	    codes->bytes - codes->kept_bytes < NEW_BYTES_MAX)
		return;
	mark_those_in_use(codes, stacks_map);
	vec_foreach(at, &codes->all) {
		struct known_code *code = *at;

		if (code->in_use && codes->bytes <= BYTES_MAX) {
			code->in_use = false;
			codes->all.items[kept++] = code;
			continue;
		}
		bpf_map_delete_elem(announced_map, &code->id);
		tdelete(code, &codes->by_id, by_id);
		codes->bytes -= code->size;
		python_code_put(code);
	}
	codes->all.count = codes->kept_count = kept;
	codes->kept_bytes = codes->bytes;
}

static void put_code(void *code)
{
	python_code_put(code);
}

void python_codes_free(struct python_codes *codes)
{
	tdestroy(codes->by_id, put_code);
	vec_free(&codes->all);
}

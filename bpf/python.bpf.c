// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * The Python frames of the current thread. A code object is known by a hash of its contents, since
 * its address is soon reused, and those contents go to the loader when they are first seen.
 */
#include "stacks.h"

typedef __u64 python_source; /* unused */
#define PYTHON_STEP __weak

static __always_inline bool python_read(python_source source, void *to, __u32 size, __u64 address)
{
	return !bpf_probe_read_user(to, size, (void *)address);
}

#include "python_capture.h"

#define HASHED_AT_ONCE 64
#define RECENT_STACKS 1024

/* The loader deletes an id when it forgets the code. */
MAP(announced_code, HASH, __u64, __u8, PYTHON_CODES, BPF_F_NO_PREALLOC);

/* Holds a reference, so that a stack lasts until its caller has taken one, and is not remade. */
MAP(recent_python, ARRAY, __u32, __u64, RECENT_STACKS, 0);

__u16 python_hints[PYTHON_HINTS];

static long hash_words(__u64 round, struct scratch **context)
{
	struct scratch *scratch = *context;
	__u64 at = round * HASHED_AT_ONCE, hash = scratch->python.walk.hash;

	barrier_var(at);
	if (at > sizeof(struct python_code) - HASHED_AT_ONCE)
		return LOOP_DONE;

	const __u64 *words = (void *)&scratch->python.code.code + at;

#pragma unroll
	for (int i = 0; i < HASHED_AT_ONCE / 8; i++)
		hash = mix(hash, words[i]);
	scratch->python.walk.hash = hash;
	return LOOP_ON;
}

__weak int python_keep_frame(struct scratch *scratch)
{
	if (!scratch)
		return 0;

	struct python_code_event *event = &scratch->python.code;
	struct python_stack *stack = &scratch->python.stored.event.python;
	struct python_frame *frame = &scratch->python.frame;
	__u64 size = scratch->python.walk.code_bytes;
	struct scratch *context = scratch;
	__u8 yes = true;

	if (size > sizeof(event->code.bytes) - HASHED_AT_ONCE)
		return 0;
	__builtin_memset((__u64 *)&event->code.bytes[size], 0, HASHED_AT_ONCE);
	scratch->python.walk.hash = scratch->python.walk.layout.minor;
	bpf_loop((offsetof(struct python_code, bytes) + size) / HASHED_AT_ONCE + 1, hash_words,
		 &context, 0);

	__u64 id = frame->code = scratch->python.walk.hash;

	stack->frames[stack->count++ % PYTHON_FRAMES] = *frame;
	scratch->python.hash =
		mix(mix(scratch->python.hash, id), (__u64)frame->anchor << 32 ^ frame->instruction);
	if (bpf_map_lookup_elem(&announced_code, &id))
		return 0;
	event->head = (struct event_head){ .type = EVENT_PYTHON_CODE };
	event->id = id;

	__u64 flag = wakeup_flag(false);

	/* Checked again after the last call: 6.1 forgets the bounds of a register that was spilled.
	 */
	size = *(volatile __u64 *)&scratch->python.walk.code_bytes;
	if (size <= sizeof(event->code.bytes) &&
	    !bpf_ringbuf_output(&events, event,
				offsetof(struct python_code_event, code.bytes) + size, flag))
		bpf_map_update_elem(&announced_code, &id, &yes, BPF_ANY);
	return 0;
}

__weak __u64 python_store(__u32 scratch_index, __u64 native)
{
	struct scratch *scratch = scratch_at(scratch_index);

	if (!scratch)
		return native;

	struct stored_stack *stored = &scratch->python.stored;
	__u64 id = scratch->python.hash << 3 | STACK_OF_PYTHON;
	__u32 index = (id >> 32) % RECENT_STACKS;
	__u64 *recent = bpf_map_lookup_elem(&recent_python, &index);

	if (!recent || *recent == id)
		return id;
	stored->event.python.minor = scratch->python.walk.layout.minor;
	if (stack_store(&python_stacks, stored, id, native))
		stack_reference(native, 1);
	else if (!bpf_map_lookup_elem(&python_stacks, &id))
		return native;
	stack_assign(recent, id);
	return id;
}

__weak __u64 python_stack_capture(__u32 proc, __u64 native, __u32 most)
{
	return python_capture(0, thread_pointer(bpf_get_current_task_btf()), proc, native, most);
}

__weak int python_may_have_frames(__u32 proc)
{
	struct scratch *scratch = scratch_take();

	if (!scratch)
		return true;

	bool found =
		python_read_frames(scratch, 0, thread_pointer(bpf_get_current_task_btf()), proc, 1);

	scratch_give_back(scratch);
	return found;
}

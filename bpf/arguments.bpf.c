// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* A process's arguments are copied at its exec, since it may be gone before the loader can look. */
#include "arguments.h"
#include "names.h"

#define PIECES_MAX 2048

struct clipping {
	struct names *names;
	__u64 at, end;
	__u64 skipping; /* the rest of a long argument */
};

/* Keeps only the start of each argument, so that a long class path hides nothing after it. */
static long clip_piece(__u64 round, struct clipping *clipping)
{
	struct names *names = clipping->names;
	__u64 length = names->length;

	barrier_var(length);
	if (length >= NAMES_SIZE || clipping->at >= clipping->end)
		return LOOP_DONE;

	int size = (int)bpf_probe_read_user_str(&names->bytes[length], NAME_SIZE,
						(void *)clipping->at);

	if (size <= 0)
		return LOOP_DONE;
	if (!clipping->skipping)
		names->length += size;
	clipping->skipping = size / NAME_SIZE;
	clipping->at += size - clipping->skipping;
	return LOOP_ON;
}

__weak int send_arguments(struct proc *proc)
{
	/* The other half of the ring is kept for records on which a verdict depends. */
	bool has_room = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) < settings.ring_bytes / 2;
	struct scratch *scratch = proc && has_room ? scratch_take() : nullptr;

	if (!scratch)
		return 0;

	struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	struct arguments_event *event = &scratch->arguments;
	struct clipping clipping = { &event->names, mm->arg_start, mm->arg_end, opaque_zero() };
	__u64 size = clipping.end - clipping.at;

	event->head = (struct event_head){ .type = EVENT_ARGUMENTS, .account = proc->account };
	event->id = proc->invocation;
	event->keep_all = account_flags(proc->account) & ACCOUNT_ALL_ARGUMENTS;
	event->names.length = 0;
	event->names.cut = size > NAMES_SIZE;
	barrier_var(size);
	if (size > NAMES_SIZE)
		bpf_loop(PIECES_MAX, clip_piece, &clipping, 0);
	else if (!(int)bpf_probe_read_user(event->names.bytes, size, (void *)clipping.at))
		event->names.length = size;
	send_with_names(event, false);
	scratch_give_back(scratch);
	return 0;
}

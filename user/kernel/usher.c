#include "kernel/usher.h"

#include <bpf/bpf.h>

#include "base/memory.h"
#include "kernel/code.h"

static void *attach_nothing(void *context)
{
	struct usher *usher = context;
	auto_close int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "usher", CODE_LICENSE,
					       code_nothing, ARRAY_SIZE(code_nothing), NULL);

	if (program >= 0)
		usher->link = bpf_raw_tracepoint_open("sched_kthread_stop", program);
	return NULL;
}

void usher_start(struct usher *usher)
{
	usher->link = -1;
	usher->started = !pthread_create(&usher->thread, NULL, attach_nothing, usher);
}

int usher_finish(struct usher *usher)
{
	if (usher->started)
		pthread_join(usher->thread, NULL);
	return usher->link < 0 ? -1 : usher->link;
}

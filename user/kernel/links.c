#include "kernel/links.h"

#include <bpf/bpf.h>
#include <linux/io_uring.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/memory.h"
#include "kernel/code.h"

#define GRACE_PERIOD_LEAST (4 * MILLISECOND)
#define STAND_INS 2

static int attach_nothing(const char *tracepoint)
{
	auto_close int program =
		bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "nothing", CODE_LICENSE, code_nothing,
			      ARRAY_SIZE(code_nothing), NULL);

	return program < 0 ? -1 : bpf_raw_tracepoint_open(tracepoint, program);
}

static void *go_ahead(void *context)
{
	struct link *link = context;

	link->fd = attach_nothing(link->tracepoint);
	return NULL;
}

void usher_start(struct usher *usher)
{
	usher->link = (struct link){ -1, "sched_kthread_stop" };
	usher->started = !pthread_create(&usher->thread, NULL, go_ahead, &usher->link);
}

struct link usher_finish(struct usher *usher)
{
	if (usher->started)
		pthread_join(usher->thread, NULL);
	return usher->link;
}

/* Returns whether that took a long sleep, as opposed to a wait for a CPU. */
static bool close_waits(int fd)
{
	struct rusage before, after;
	uint64_t began = now_ns();

	getrusage(RUSAGE_THREAD, &before);
	cleanup_fd(&fd);
	getrusage(RUSAGE_THREAD, &after);
	return after.ru_nvcsw > before.ru_nvcsw && now_ns() - began > GRACE_PERIOD_LEAST;
}

/*
 * Taking off the older of exactly two probes waits each time: half a second for all our hooks, when
 * a second bursar has started meanwhile. Behind stand-ins ours are never one of two, and the
 * stand-ins, being the youngest, share one wait.
 */
static void close_behind_stand_ins(const struct link *links, size_t count)
{
	VEC(int) stand_ins = { 0 };

	for (int round = 0; round < STAND_INS; round++)
		for (size_t i = 0; i < count; i++)
			if (links[i].tracepoint)
				*vec_push(&stand_ins) = attach_nothing(links[i].tracepoint);
	while (count)
		cleanup_fd(&links[--count].fd);
	while (stand_ins.count)
		cleanup_fd(&stand_ins.items[--stand_ins.count]);
	vec_free(&stand_ins);
}

/*
 * Taking a program off a function waits for a grace period of 130 ms, one function after another.
 * An io_uring lets go of its files in a kernel worker, so one that holds the links does the
 * waiting. Returns its fd, or -1 where there is no io_uring, and we wait ourselves.
 */
static int hold_function_links(const struct link *links, size_t count)
{
	VEC(int) fds = { 0 };

	for (size_t i = 0; i < count; i++)
		if (!links[i].tracepoint && links[i].fd >= 0)
			*vec_push(&fds) = links[i].fd;

	struct io_uring_params parameters = { 0 };
	int ring = fds.count ? (int)syscall(SYS_io_uring_setup, 1, &parameters) : -1;

	if (ring >= 0)
		syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES, fds.items, fds.count);
	vec_free(&fds);
	return ring;
}

void links_close(const struct link *links, size_t count, bool *crowded)
{
	int holder = hold_function_links(links, count);

	while (count == 1 || (count && !*crowded)) {
		count--;
		*crowded = close_waits(links[count].fd) && links[count].tracepoint;
	}
	close_behind_stand_ins(links, count);
	cleanup_fd(&holder);
}

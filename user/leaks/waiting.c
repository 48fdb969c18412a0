#include "leaks/waiting.h"

#include <fcntl.h>
#include <sys/param.h>

struct waiter {
	pid_t id;
	bool runnable;
	uint64_t cpu_ns, wait_ns;
};

static int by_id(const void *one, const void *other)
{
	return ((const struct waiter *)one)->id - ((const struct waiter *)other)->id;
}

static struct waiter read_waiter(const struct proc_stat *thread)
{
	auto_free char *folder = format_string("/proc/%d", thread->id);
	struct proc_times times = proc_times_at(AT_FDCWD, folder);

	return (struct waiter){ thread->id, thread->state == 'R', times.cpu_ns, times.wait_ns };
}

/*
 * The kernel counts a wait only once it is over. A thread that is runnable and has not run is in
 * the middle of one, and is credited now in place of then. A wait that began between two samples
 * shows later, and can be longer than the interval in which it shows.
 */
static uint64_t waited_since(const struct waiting *last, struct waiter *waiter, uint64_t interval)
{
	const struct waiter *before = vec_search(&last->list, waiter, by_id);

	if (!before)
		return MIN(waiter->wait_ns, interval);

	bool stuck = waiter->runnable && waiter->cpu_ns == before->cpu_ns;

	waiter->wait_ns = MAX(waiter->wait_ns, before->wait_ns + (stuck ? interval : 0));
	return waiter->wait_ns - before->wait_ns;
}

void waiting_sample(struct waiting *waiting, const struct proc_list *threads, uint64_t now)
{
	uint64_t interval = waiting->sampled_ns ? now - waiting->sampled_ns : 0, longest = 0;
	struct waiting next = { .began_ns = waiting->began_ns ?: now, .sampled_ns = now };

	vec_foreach(thread, &threads->list) {
		struct waiter waiter = read_waiter(thread);
		uint64_t waited = waited_since(waiting, &waiter, interval);

		longest = MAX(longest, waited);
		*vec_push(&next.list) = waiter;
	}
	vec_sort(&next.list, by_id);
	next.total_ns = MIN(waiting->total_ns + longest, now - next.began_ns);
	waiting_free(waiting);
	*waiting = next;
}

void waiting_free(struct waiting *waiting)
{
	vec_free(&waiting->list);
}

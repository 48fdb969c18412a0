#include "core/starvation.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"

#define STEAL_COLUMN 8

int64_t steal_so_far(void)
{
	auto_close int fd = open("/proc/stat", O_RDONLY | O_CLOEXEC);
	char line[256] = "", *at = line + strlen("cpu");
	int64_t ticks = 0;

	if (fd < 0 || read(fd, line, sizeof(line) - 1) <= 0)
		return -1;
	for (int column = 0; column < STEAL_COLUMN; column++)
		ticks = strtoll(at, &at, 10);
	return ticks * (int64_t)(SECOND / sysconf(_SC_CLK_TCK));
}

/* The kernel's sums move while we read them, so no part may take more than is left. */
static uint64_t share(uint64_t *left, uint64_t ns)
{
	ns = MIN(ns, *left);
	*left -= ns;
	return ns;
}

static int largest_first(const void *a, const void *b)
{
	const struct culprit *left = a, *right = b;

	return (left->ns < right->ns) - (left->ns > right->ns);
}

static json_t *name_culprits(struct engine *engine, const struct account *account, uid_t viewer,
			     uint64_t *left)
{
	struct culprit culprits[CULPRITS];
	json_t *list = json_array();
	size_t count = 0;

	for (size_t i = 0; *left && i < CULPRITS; i++)
		if (account->culprits[i].ns && may_see(viewer, account->culprits[i].uid))
			culprits[count++] = account->culprits[i];
	qsort(culprits, count, sizeof(*culprits), largest_first);
	for (const struct culprit *culprit = culprits; *left && culprit < culprits + count;
	     culprit++)
		json_array_append_new(
			list,
			json_pack("{so so so sI}", "comm",
				  json_text_sized(culprit->comm, COMM_SIZE), "pid",
				  culprit->pid ? json_integer(culprit->pid) : json_null(), "cgroup",
				  json_text(catalog_cgroup(engine, culprit->cgroup)), "ns",
				  share(left, culprit->ns)));
	return list;
}

static json_t *histogram(const struct account *account)
{
	json_t *buckets = json_array();
	int first = 0, end = WAIT_BUCKETS;

	while (end && !account->waits[end - 1])
		end--;
	while (first < end && !account->waits[first])
		first++;
	for (int i = first; i < end; i++)
		json_array_append_new(buckets, json_pack("{sI sI}", "below_ns", 1LL << (i + 10),
							 "count", account->waits[i]));
	return buckets;
}

json_t *starvation_report(struct engine *engine, uint32_t slot, uint64_t wait_ns, uid_t viewer,
			  int64_t steal_ns)
{
	const struct account *account = account_at(engine, slot);
	uint64_t throttled = share(&wait_ns, account->throttled_ns);
	uint64_t others = share(&wait_ns, account->blamed_ns);
	uint64_t idle = share(&wait_ns, account->idle_ns);
	json_t *culprits = name_culprits(engine, account, viewer, &others);

	return json_pack("{so sI sI so sI sI so sI so}", "culprits", culprits, "self_ns", wait_ns,
			 "throttled_ns", throttled, "throttled_by",
			 json_text(catalog_cgroup(engine, account->throttled_by)), "idle_ns", idle,
			 "other_ns", others, "steal_ns",
			 steal_ns < 0 ? json_null() : json_integer(steal_ns), "worst_ns",
			 account->worst_wait_ns, "histogram", histogram(account));
}

json_t *wall_split_report(const struct books *books)
{
	const uint64_t *state = books->state_ns;

	return json_pack("{sI sI sI sI}", "running_ns", state[STATE_RUNNING], "waiting_ns",
			 state[STATE_WAITING], "io_ns", state[STATE_IO], "blocked_ns",
			 state[STATE_ASLEEP] + state[STATE_STOPPED]);
}

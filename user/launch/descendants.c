#include "launch/descendants.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/error.h"

#define KILL_TIMEOUT (10 * SECOND)

struct round {
	unsigned survivors; /* alive when they were listed, and not known to be gone since */
	bool unfinished;    /* one was signalled, or ended by itself, and may have left a child */
};

static struct round kill_once(pid_t self, const struct proc_list *spared)
{
	auto_proc_list struct proc_list found = proc_descendants(self, spared);
	struct round round = {};

	vec_foreach(process, &found.list) {
		auto_close int dir = proc_stat_open(process);
		bool is_dead = dir < 0 || proc_stat_is_zombie(process);
		bool refused =
			!is_dead && pidfd_send_signal(dir, SIGKILL, nullptr, 0) && errno != ESRCH;

		round.survivors += !is_dead;
		/* A zombie below a survivor stays for as long as that does. */
		round.unfinished |= is_dead ? dir < 0 || process->parent == self : !refused;
	}
	return round;
}

/* What a dying process leaves behind becomes our child, and the next round finds it. */
unsigned descendants_kill(const struct proc_list *spared, void (*reap)(void *context),
			  void *context)
{
	uint64_t give_up = now_ns() + KILL_TIMEOUT;
	struct proc_stat self;

	if (!proc_stat_at(AT_FDCWD, "/proc/self", &self))
		return 0;
	for (int count = 0;; count++) {
		struct round round = kill_once(self.id, spared);

		reap(context);
		if (!round.unfinished || now_ns() > give_up)
			return round.survivors;
		if (count > 100)
			poll(nullptr, 0, 1);
	}
}

void warn_of_survivors(unsigned count)
{
	if (count)
		warn_user("%u of the job's processes could not be killed and still run; they may "
			  "belong to another user",
			  count);
}

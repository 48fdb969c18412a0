/* Signalling an account's processes from user space. */
#include "kernel/sweep.h"

#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>

#include "kernel/internal.h"
#include "kernel/members.h"

/* Only ESRCH means that it is gone. */
static void count(struct sweep *sweep, int error, const struct proc *proc)
{
	if (!error) {
		sweep->signalled++;
	} else if (error != ESRCH && !sweep->refused++) {
		sweep->error = error;
		sweep->first_refused = *proc;
	}
}

static int send_signal(int pidfd, int signal)
{
	return pidfd_send_signal(pidfd, signal, nullptr, 0) ? errno : 0;
}

static int send_first_signal(const struct account *account, struct proc *proc, int pidfd,
			     int signal)
{
	if (proc->origin.time > account->signalled_from ||
	    __sync_fetch_and_or(&proc->flags, PROC_SIGNALLED) & PROC_SIGNALLED)
		return 0;

	/* A stopped process would never get to handle it. */
	int error = send_signal(pidfd, signal) ?: send_signal(pidfd, SIGCONT);

	/* The kernel can still send it, when the process next runs. */
	if (error)
		__sync_fetch_and_and(&proc->flags, ~PROC_SIGNALLED);
	return error;
}

static void signal_member(struct sweep *sweep, const struct account *account, struct proc *proc,
			  uint32_t serial, int signal, bool repeats)
{
	auto_close int pidfd = pidfd_open((pid_t)proc->pid, 0);
	int error = pidfd < 0 ? errno : 0;
	bool permitted = proc_belongs_to(proc, account->owner);

	/* An exit is booked before its PID is free: if none is booked by now, the pidfd is right.
	 */
	if (__atomic_load_n(&proc->flags, __ATOMIC_ACQUIRE) & PROC_ENDED || proc->serial != serial)
		return;
	if (!permitted)
		sweep->others++;
	else if (repeats)
		count(sweep, error ?: send_signal(pidfd, signal), proc);
	else
		count(sweep, error ?: send_first_signal(account, proc, pidfd, signal), proc);
}

static void kill_untracked(struct sweep *sweep, struct engine *engine, uint32_t slot, int map,
			   uint64_t task)
{
	struct untracked_task entry, again;

	if (bpf_map_lookup_elem(map, &task, &entry) ||
	    engine->accounts[entry.account].serial != entry.serial ||
	    !account_within(engine, slot, entry.account) ||
	    proc_by_pid(engine, (pid_t)entry.pid).serial)
		return;

	struct proc proc = { .pid = entry.pid, .uid = ANY_OWNER };
	auto_close int pidfd = pidfd_open((pid_t)entry.pid, 0);
	int error = pidfd < 0 ? errno : 0;
	bool permitted = proc_belongs_to(&proc, engine->accounts[entry.account].owner);

	/* As for a member: its entry is deleted before its PID is free. */
	if (bpf_map_lookup_elem(map, &task, &again) || memcmp(&entry, &again, sizeof(entry)) != 0)
		return;
	if (permitted)
		count(sweep, error ?: send_signal(pidfd, SIGKILL), &proc);
	else
		sweep->others++;
}

/* The keys are read first, since a walk starts over whenever its current key is deleted. */
static void kill_all_untracked(struct sweep *sweep, struct engine *engine, uint32_t slot)
{
	int map = bpf_map__fd(engine->bpf->maps.untracked);
	uint32_t room = bpf_map__max_entries(engine->bpf->maps.untracked), found = room, position;
	auto_free uint64_t *tasks = must(calloc(room, sizeof(*tasks)));
	auto_free struct untracked_task *entries = must(calloc(room, sizeof(*entries)));
	int error = bpf_map_lookup_batch(map, nullptr, &position, tasks, entries, &found, nullptr);

	for (uint32_t i = 0; i < found && (!error || error == -ENOENT); i++)
		kill_untracked(sweep, engine, slot, map, tasks[i]);
}

void member_signal(struct engine *engine, uint32_t slot, const struct proc *proc, int signal)
{
	if (proc_is_alive(proc) && !(proc->flags & PROC_SPARED))
		signal_member(&(struct sweep){}, &engine->accounts[slot],
			      &engine->procs[proc->slot], proc->serial, signal, true);
}

struct sweep members_signal(struct engine *engine, uint32_t slot, int signal)
{
	const struct account *account = &engine->accounts[slot];
	struct sweep sweep = {};
	uint32_t last = 0;
	bool repeats = signal == SIGKILL || account->freezes;

	for_each_proc_in(proc, engine, slot)
		if (proc_is_alive(proc) && !(proc->flags & PROC_SPARED))
			signal_member(&sweep, account, &engine->procs[proc->slot], proc->serial,
				      signal, repeats);
	/* A span has threads of a process that is itself in an account above. */
	for_each_thread_in(thread, engine, slot) {
		struct proc proc = thread_proc(engine, thread);

		/* Both slots may have been reused since the thread was copied. */
		if (proc.serial == last || !thread_is_alive(thread) || proc.flags & PROC_SPARED ||
		    account_within(engine, proc.account, slot) || !thread_is_same(engine, thread))
			continue;
		last = proc.serial;
		signal_member(&sweep, account, &engine->procs[proc.slot], proc.serial, signal,
			      repeats);
	}
	if (signal == SIGKILL && engine->shared->any_untracked)
		kill_all_untracked(&sweep, engine, slot);
	return sweep;
}

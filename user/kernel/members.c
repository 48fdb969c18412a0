#include "kernel/members.h"

#include <string.h>

#include "base/error.h"
#include "base/procfs.h"
#include "kernel/internal.h"

#define ADOPT_PASSES 64

uint32_t pool_used(const struct engine *engine, enum pool pool)
{
	uint32_t used = *(volatile uint32_t *)&engine->shared->used[pool];
	uint32_t room = pool == POOL_THREADS ? engine->setup.capacity : engine->setup.capacity / 2;

	return used < room ? used : room;
}

struct thread *thread_next(struct engine *engine, struct thread *previous)
{
	struct thread *last = engine->threads + pool_used(engine, POOL_THREADS);

	for (struct thread *at = (previous ?: engine->threads) + 1; at <= last; at++)
		if (at->task)
			return at;
	return NULL;
}

struct proc *proc_next(struct engine *engine, struct proc *previous)
{
	struct proc *last = engine->procs + pool_used(engine, POOL_PROCS);

	for (struct proc *at = (previous ?: engine->procs) + 1; at <= last; at++)
		if (at->leader)
			return at;
	return NULL;
}

struct thread *thread_at(struct engine *engine, uint32_t slot)
{
	return &engine->threads[slot];
}

struct proc *proc_of(struct engine *engine, const struct thread *thread)
{
	return &engine->procs[thread->proc];
}

const struct fd_table *table_of(struct engine *engine, const struct thread *thread)
{
	uint32_t slot = thread->table;

	return slot ? &engine->tables[slot] : NULL;
}

bool proc_is_member(const struct engine *engine, const struct proc *proc, uint32_t account)
{
	return proc->leader && !(proc->flags & PROC_ENDED) &&
	       account_within(engine, proc->account, account);
}

struct proc *proc_find(struct engine *engine, pid_t pid)
{
	for_each_proc(proc, engine)
		if (pid > 0 && proc->pid == (uint32_t)pid && !(proc->flags & PROC_ENDED))
			return proc;
	return NULL;
}

struct thread *thread_find(struct engine *engine, const struct proc *proc, pid_t inner_tid)
{
	for_each_thread(thread, engine)
		if (proc_of(engine, thread) == proc && thread_is_alive(thread) &&
		    (!inner_tid || thread->inner_tid == (uint32_t)inner_tid))
			return thread;
	return NULL;
}

int members_adopt(struct engine *engine, uint32_t account, enum adopt_scope scope, pid_t pid,
		  unsigned flags)
{
	struct request request = { .account = account, .scope = scope, .flags = flags, .pid = pid };
	int total = 0, came = 1;

	if (flags == ADOPT_COMMAND && engine->setup.one_command && !pool_used(engine, POOL_THREADS))
		return engine_iterate(engine, engine->bpf->progs.adopt_command, pid, request);
	/* Members' children join by themselves, so each pass has less to find. */
	for (int pass = 0; pass < (flags & ADOPT_COMMAND ? 1 : ADOPT_PASSES) && came; pass++) {
		came = engine_iterate(engine, engine->bpf->progs.adopt_tasks,
				      scope == ADOPT_PROCESS ? pid : 0, request);
		if (came < 0)
			return came;
		total += came;
	}
	return total;
}

bool proc_belongs_to(const struct proc *proc, uid_t owner)
{
	if (owner == ANY_OWNER)
		return true;

	auto_close int dir = procfs_open((pid_t)proc->pid);
	auto_free char *status = dir < 0 ? NULL : procfs_read(dir, "status", NULL);
	char *uids = status ? strstr(status, "\nUid:") : NULL;

	if (!uids)
		return proc->uid == owner;

	unsigned long real = strtoul(uids + strlen("\nUid:"), &uids, 10);

	strtoul(uids, &uids, 10); /* the effective one does not count */
	return real == owner || strtoul(uids, NULL, 10) == owner;
}

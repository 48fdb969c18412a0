#include "kernel/members.h"

#include <string.h>

#include "base/error.h"
#include "base/procfs.h"
#include "kernel/counters.h"
#include "kernel/internal.h"

#define ADOPT_PASSES 64

uint32_t pool_used(const struct engine *engine, enum pool pool)
{
	uint32_t used = *(volatile uint32_t *)&engine->shared->used[pool];
	uint32_t room = pool == POOL_THREADS ? engine->setup.capacity : engine->setup.capacity / 2;

	return used < room ? used : room;
}

/* The kernel may give the slot to another task during the copy. */
static struct proc proc_by_slot(const struct engine *engine, uint32_t slot)
{
	const struct proc *live = &engine->procs[slot];
	uint32_t serial = __atomic_load_n(&live->serial, __ATOMIC_ACQUIRE);
	struct proc copy = *live;

	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return serial == live->serial ? copy : (struct proc){};
}

struct thread thread_by_slot(const struct engine *engine, uint32_t slot)
{
	const struct thread *live = &engine->threads[slot];
	uint64_t task = __atomic_load_n(&live->task, __ATOMIC_ACQUIRE);
	struct thread copy = *live;

	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return task && task == live->task ? copy : (struct thread){};
}

bool account_had_procs(const struct engine *engine, uint32_t account)
{
	return !account || engine->accounts[account].levels[LEVEL_PROCS].peak;
}

bool proc_advance(const struct engine *engine, uint32_t account, struct proc *copy)
{
	uint32_t last = account_had_procs(engine, account) ? pool_used(engine, POOL_PROCS) : 0;

	for (uint32_t slot = copy->slot + 1; slot <= last; slot++) {
		const struct proc *live = &engine->procs[slot];

		if (!live->leader || (account && !account_within(engine, live->account, account)))
			continue;
		*copy = proc_by_slot(engine, slot);
		if (copy->leader && (!account || account_within(engine, copy->account, account)))
			return true;
	}
	return false;
}

/* The next slot with a thread of the process in slot `proc`, or for 0 of any; 0 after the last. */
static uint32_t thread_slot_after(const struct engine *engine, uint32_t slot, uint32_t proc)
{
	const __u64 *blocks = engine->procs[proc].thread_blocks;

	for (uint32_t last = pool_used(engine, POOL_THREADS); ++slot <= last;) {
		if (proc && !(blocks[BLOCK_WORD(slot)] & BLOCK_BIT(slot)))
			slot |= (blocks[BLOCK_WORD(slot)] ? BLOCK_SLOTS : 64 * BLOCK_SLOTS) - 1;
		else if (engine->threads[slot].task &&
			 (!proc || engine->threads[slot].proc == proc))
			return slot;
	}
	return 0;
}

bool thread_advance(const struct engine *engine, uint32_t account, const struct proc *of,
		    struct thread *copy)
{
	uint32_t proc = of ? of->slot : 0;

	if (!account_had_procs(engine, account))
		proc = engine->slots[account].lender;
	if (!proc && (of || !account_had_procs(engine, account)))
		return false;
	for (uint32_t slot = copy->slot; (slot = thread_slot_after(engine, slot, proc));) {
		if (account && !account_within(engine, engine->threads[slot].account, account))
			continue;
		*copy = thread_by_slot(engine, slot);
		if (of && engine->procs[proc].serial != of->serial)
			break;
		if (copy->task && (!proc || copy->proc == proc) &&
		    (!account || account_within(engine, copy->account, account)))
			return true;
	}
	return false;
}

struct proc proc_by_pid(const struct engine *engine, pid_t pid)
{
	uint32_t slot = 0;

	bpf_map_lookup_elem(bpf_map__fd(engine->bpf->maps.pids), &pid, &slot);

	struct proc proc = proc_by_slot(engine, slot);

	return proc_is_alive(&proc) && proc.pid == (uint32_t)pid ? proc : (struct proc){};
}

struct proc proc_latest(const struct engine *engine, const struct proc *proc)
{
	struct proc latest = proc_by_slot(engine, proc->slot);

	return latest.serial == proc->serial ? latest : (struct proc){};
}

struct thread thread_by_tid(const struct engine *engine, const struct proc *proc, pid_t inner_tid)
{
	for_each_thread_of(thread, engine, proc)
		if (thread_is_alive(thread) &&
		    (!inner_tid || thread->inner_tid == (uint32_t)inner_tid))
			return *thread;
	return (struct thread){};
}

struct proc thread_proc(const struct engine *engine, const struct thread *thread)
{
	return proc_by_slot(engine, thread->proc);
}

struct tally thread_fds(const struct engine *engine, const struct thread *thread)
{
	const struct fd_table *table = &engine->tables[thread->table];

	return thread->table ? tally_of(table->tally, table->peak) : (struct tally){};
}

bool thread_is_same(const struct engine *engine, const struct thread *thread)
{
	const struct thread *live = &engine->threads[thread->slot];

	return __atomic_load_n(&live->task, __ATOMIC_ACQUIRE) == thread->task &&
	       live->born == thread->born;
}

void thread_move(struct engine *engine, const struct thread *thread, uint32_t account)
{
	engine->slots[account].lender = thread->proc;
	thread_count(engine, thread);
	if (thread_is_same(engine, thread))
		__atomic_store_n(&engine->threads[thread->slot].account, account, __ATOMIC_SEQ_CST);
}

bool proc_is_member(const struct engine *engine, const struct proc *proc, uint32_t account)
{
	return proc_is_alive(proc) && account_within(engine, proc->account, account);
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

	auto_free char *status = procfs_read_of((pid_t)proc->pid, "status");
	struct procfs_numbers uids = procfs_numbers(status, "Uid:");

	/* As for kill(2), the real and the saved one count, and the effective one does not. */
	return uids.count ? uids.at[0] == owner || uids.at[2] == owner : proc->uid == owner;
}

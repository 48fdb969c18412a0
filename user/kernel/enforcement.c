#include "kernel/enforcement.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "kernel/internal.h"
#include "kernel/members.h"

void account_set_limits(struct engine *engine, uint32_t slot, const struct account_limits *limits)
{
	struct account *account = &engine->accounts[slot];

	account->cpu_limit = limits->cpu_ns;
	account->write_limit = limits->written_bytes;
	for (int kind = 0; kind < LEVEL_COUNT; kind++)
		account->levels[kind].limit = (int64_t)limits->levels[kind];
	account->sample_from = limits->sample_from;
	/* A hook that has just read the old stop_at still needs its budget. */
	account->stop_budget = limits->stop_budget ?: account->stop_budget;
	__atomic_store_n(&account->stop_at, limits->stop_at, __ATOMIC_RELEASE);
}

void account_limit_memory(struct engine *engine, uint32_t slot, struct memory_limit limit)
{
	struct account *account = &engine->accounts[slot];

	account->memory_limit = (struct memory_limit){ limit.proc, limit.from, 0 };
	__atomic_store_n(&account->memory_limit.bytes, limit.bytes, __ATOMIC_RELEASE);
}

bool account_set_memory_alarm(struct engine *engine, uint32_t slot, int64_t touched_bytes)
{
	struct account *account = &engine->accounts[slot];

	__atomic_store_n(&account->touched_alarm, MAX(touched_bytes, 0), __ATOMIC_SEQ_CST);
	return account->touched_bytes < touched_bytes;
}

int proc_read_memory(struct engine *engine, const struct proc *proc, struct memory_use *use)
{
	const struct bpf_program *program = engine->bpf->progs.read_memory;
	int fd = engine_program(engine, program);

	if (fd < 0)
		return fd;
	/* Any thread will do, but the first may be exiting. */
	for_each_thread_of(thread, engine, proc) {
		if (engine_run(engine, program, &(uint64_t){ thread->slot }, 1) &&
		    thread_is_same(engine, thread)) {
			*use = engine->shared->memory_use;
			return 0;
		}
	}
	return fail(ESRCH, "process %u has ended", proc->pid);
}

const struct memory_files *account_memory_files(struct engine *engine, uint32_t slot)
{
	static const struct memory_files none;

	if (!engine->accounts[slot].memory_files ||
	    !engine_run(engine, engine->bpf->progs.read_memory_files, &(uint64_t){ slot }, 1))
		return &none;
	return &engine->bpf->bss->files_read;
}

void account_set_signal(struct engine *engine, uint32_t slot, int signal, uint64_t grace_ns)
{
	engine->accounts[slot].grace_ns = grace_ns;
	__atomic_store_n(&engine->accounts[slot].first_signal, signal, __ATOMIC_RELEASE);
}

void account_begin_kill(struct engine *engine, uint32_t slot, int signal, uint64_t grace_ns)
{
	struct account *account = &engine->accounts[slot];
	uint64_t now = now_ns();

	if (account->kill_at)
		return;
	account_set_signal(engine, slot, signal, grace_ns);
	account->signalled_from = now;
	__atomic_store_n(&account->kill_at, now + grace_ns, __ATOMIC_RELEASE);
}

bool account_claim_breach(struct engine *engine, uint32_t slot, enum budget budget)
{
	return __sync_bool_compare_and_swap(&engine->accounts[slot].exceeded, BUDGET_NONE, budget);
}

bool account_freeze_at_breach(struct engine *engine, uint32_t slot)
{
	struct account *account = &engine->accounts[slot];

	return account->freezes |= !account->kill_at;
}

void account_thaw(struct engine *engine, uint32_t slot)
{
	struct account *account = &engine->accounts[slot];

	if (account->freezes && account->kill_at) {
		account->signalled_from = now_ns();
		account->kill_at = account->signalled_from + account->grace_ns;
	}
	__atomic_store_n(&account->freezes, 0, __ATOMIC_RELEASE);
}

void account_lift(struct engine *engine, uint32_t slot)
{
	struct account *account = &engine->accounts[slot];

	account_set_limits(engine, slot, &(struct account_limits){});
	account->memory_limit.bytes = account->touched_alarm = 0;
	account->kill_at = account->first_signal = 0;
	account->flags &= ~ACCOUNT_KILL_ON_OVERFLOW;
}

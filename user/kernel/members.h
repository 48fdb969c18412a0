/*
 * The threads and processes that the kernel side follows. All that is handed out is a copy, which
 * may be kept: it is also the handle for asking about that task later. A copy that is all zeros
 * stands for none, so test a process's `serial` or a thread's `task`.
 */
#pragma once

#include "kernel/accounts.h"
#include "kernel/sweep.h"

/* Each replaces `copy` with the next one. An account includes those below it, and 0 is all. */
bool proc_advance(const struct engine *engine, uint32_t account, struct proc *copy);
bool thread_advance(const struct engine *engine, uint32_t account, const struct proc *of,
		    struct thread *copy);

/* These include what has exited and still has its slot. `name` lasts for one round. */
#define for_each_proc_in(name, engine, account) \
	for (struct proc * (name) = &(struct proc){}; proc_advance(engine, account, name);)
#define for_each_thread_in(name, engine, account)         \
	for (struct thread * (name) = &(struct thread){}; \
	     thread_advance(engine, account, nullptr, name);)
#define for_each_thread_of(name, engine, proc) \
	for (struct thread * (name) = &(struct thread){}; thread_advance(engine, 0, proc, name);)

/* The live process with that PID. */
struct proc proc_by_pid(const struct engine *engine, pid_t pid);
/* The same process as it is now, perhaps ended; none once another has its slot. */
struct proc proc_latest(const struct engine *engine, const struct proc *proc);
/* Its live thread with that id in its own PID namespace, or for 0 any. */
struct thread thread_by_tid(const struct engine *engine, const struct proc *proc, pid_t inner_tid);
struct thread thread_by_slot(const struct engine *engine, uint32_t slot);
struct proc thread_proc(const struct engine *engine, const struct thread *thread);
/* Zeros if its fds are not followed. */
struct tally thread_fds(const struct engine *engine, const struct thread *thread);
/* From its next switch on, its CPU time and what it creates belong to that account. */
void thread_move(struct engine *engine, const struct thread *thread, uint32_t account);

static inline bool proc_is_alive(const struct proc *proc)
{
	return proc->leader && !(proc->flags & PROC_ENDED);
}

static inline bool thread_is_alive(const struct thread *thread)
{
	return thread->task && !(thread->flags & THREAD_LEFT);
}

/* Alive, and in that account or below it. */
bool proc_is_member(const struct engine *engine, const struct proc *proc, uint32_t account);

/*
 * Takes running tasks into an account (enum adopt_flag), until a pass finds no more. A member of
 * another account comes only from one above this. Returns how many threads came.
 */
int members_adopt(struct engine *engine, uint32_t account, enum adopt_scope scope, pid_t pid,
		  unsigned flags);

/* Whether kill(2) would let that user signal the process; ANY_OWNER may signal all. */
bool proc_belongs_to(const struct proc *proc, uid_t owner);

/* Has the kernel book and judge each running member that has lately had no tick. */
void members_tick(struct engine *engine, uint32_t account);

/*
 * Each of these asks the kernel, and gives the answers to `listener` before it returns. If they
 * do not all come in time it fails; each then also adds to the account's LOST_ANSWERS.
 *
 * A baseline sends the shared mappings of the thread's process, and returns the epoch that its fds
 * get from now on; 0 if the thread is gone or its fds are not followed. Holdings sends the shared
 * mappings and the open fds of that epoch or later (0 for all), and returns false in the same
 * cases. An `inner` baseline is taken while an earlier one of that process still matters.
 */
uint32_t ask_baseline(struct engine *engine, const struct thread *thread, bool inner,
		      account_listener_fn *listener, void *context);
bool ask_holdings(struct engine *engine, const struct thread *thread, uint32_t epoch,
		  account_listener_fn *listener, void *context);
/* A few milliseconds' worth of them. `at` starts zeroed; ask again while it has more. */
bool ask_holdings_part(struct engine *engine, const struct thread *thread, uint32_t epoch,
		       struct resume *at, account_listener_fn *listener, void *context);

static inline bool has_more(const struct resume *at)
{
	return at->address || at->fd;
}

bool ask_zombies(struct engine *engine, uint32_t account, account_listener_fn *listener,
		 void *context);
/* An EVENT_SHM for each object that was made under the account with that serial, and is left. */
void ask_shm(struct engine *engine, uint32_t account, uint32_t serial,
	     account_listener_fn *listener, void *context);
/* Returns how many threads the account has; only the first EVIDENCE_THREADS are sent. */
int ask_evidence(struct engine *engine, uint32_t account, account_listener_fn *listener,
		 void *context);
/* The same without stacks, for EVIDENCE_NO_STACKS_THREADS. */
int ask_registers(struct engine *engine, uint32_t account, account_listener_fn *listener,
		  void *context);
/* The account's count of fds, less those whose close the kernel skipped. May fail with EAGAIN. */
int ask_open_fds(struct engine *engine, uint32_t account);

// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * CPU time, from the scheduler's own sums, and the state of each member. The run-queue lock
 * serialises the hooks of one thread, so its own books need no atomics.
 */
#include "counters.h"
#include "cpu.h"
#include "enforce.h"
#include "memory.h"
#include "progress.h"
#include "stalls.h"
#include "starvation.h"
#include "tasks.h"

#define FINE_PERIOD_NS (150 * MICROSECOND)

static __always_inline __u32 wait_bucket(__u64 ns)
{
	ns >>= 10;
	for (int shift = 1; shift < 32; shift *= 2)
		ns |= ns >> shift;
	return count_bits(ns & 0x7fffffff) % WAIT_BUCKETS;
}

__weak __u32 post_step(__u32 slot, const struct posting *posting)
{
	struct account *account = account_at(slot);

	if (!account || !posting)
		return 0;
	if (posting->states) {
		__u64 before = atomic_add(&account->states, posting->states);
		__u64 from = account_state(before), to = account_state(before + posting->states);

		if (from != to)
			atomic_add(&account->edges[from][to], posting->now + EDGE_BIAS);
	}
	if (posting->cpu_ns) {
		atomic_add(&account->cpu_ns, posting->cpu_ns);
		want_fine_timer(account, posting->now);
	}
	if (posting->wait_ns) {
		atomic_add(&account->wait_ns, posting->wait_ns);
		atomic_add(&account->waits[wait_bucket(posting->wait_ns)], 1);
		if (posting->unseen_ns)
			atomic_add(&account->blamed_ns, posting->unseen_ns);
		if (posting->wait_ns > account->worst_wait_ns)
			account->worst_wait_ns = posting->wait_ns;
	}
	return account->parent;
}

__weak int post_times(__u32 account, const struct posting *posting)
{
	walk_up(account, post_step, posting);
	return 0;
}

/* post_times() for the hot path: most accounts have no parent, which saves a call. */
static __always_inline void post_quickly(__u32 account, const struct posting *posting)
{
	__u32 parent = account ? post_step(account, posting) : 0;

	if (parent)
		post_times(parent, posting);
}

/* Books `posting` where the thread has been, then moves it to the account that it now has. */
__weak int rebook(struct thread *thread, struct posting *posting)
{
	if (!thread || !posting)
		return 0;

	__u32 from = thread->booked, to = thread->account;
	struct posting arrival = { .now = posting->now, .states = state_unit(thread->state) };

	thread->booked = to;
	post_times(to, &arrival);
	posting->states -= arrival.states;
	post_times(from, posting);
	*posting = (struct posting){ .now = posting->now };
	return 0;
}

/* Adds the change to `posting`, which is then due on thread->booked. */
static __always_inline void change_state(struct thread *thread, enum run_state state,
					 struct posting *posting)
{
	enum run_state old = thread->state;

	if (old == STATE_UNKNOWN)
		old = atomic_swap(&thread->state, state);
	if (old == STATE_IO)
		stall_end(thread, posting->now - thread->since);
	thread->state = state;
	thread->since = posting->now;
	posting->states += state_unit(state) - state_unit(old);
	if (thread->booked != thread->account)
		rebook(thread, posting);
}

static __always_inline void charge(struct thread *thread, __u64 runtime, struct posting *posting)
{
	posting->cpu_ns = (__s64)(runtime - thread->runtime);
	thread->runtime = runtime;
}

/*
 * For a thread that is found on a CPU without our having seen it get there: some hosts run no hooks
 * while certain tasks are current. The scheduler's sum tells since when it has run.
 */
__weak int catch_up(struct thread *thread, __u64 runtime, __u64 now)
{
	if (!thread)
		return 0;

	__u64 passed = now - thread->since, ran = min(runtime - thread->runtime, passed);
	struct posting posting = { .now = now - ran };

	if (thread->state == STATE_WAITING) {
		posting.wait_ns = posting.unseen_ns = passed - ran;
		thread->wait_ns += posting.wait_ns;
	}
	change_state(thread, STATE_RUNNING, &posting);
	return post_times(thread->booked, &posting);
}

static __always_inline void ensure_running(struct thread *thread, __u64 runtime, __u64 now)
{
	if (thread->state != STATE_RUNNING && thread->state != STATE_UNKNOWN)
		catch_up(thread, runtime, now);
}

static __always_inline void switch_out(struct thread *thread, struct task_struct *task,
				       bool preempted, struct posting *posting)
{
	__u32 state = task->__state;
	bool runnable = preempted || state == TASK_RUNNING;

	ensure_running(thread, task->se.sum_exec_runtime, posting->now);
	charge(thread, task->se.sum_exec_runtime, posting);
	change_state(thread,
		     runnable ? STATE_WAITING : stall_begin(thread, task, sleep_state(task, state)),
		     posting);
	if (runnable)
		wait_begin(thread, task, bpf_get_smp_processor_id());
	rss_sample(thread, task);
	note_progress(thread, task, !runnable, posting->now);
}

static __always_inline void switch_in(struct thread *thread, struct cpu *cpu,
				      struct posting *posting)
{
	__s64 wait = thread->state == STATE_WAITING ? (__s64)(posting->now - thread->since) : 0;

	if (wait > 0) {
		/* The usual case under a busy account: it waited for a fellow member, and only for
		 * that. */
		__u32 last = cpu->last_slice;

		if (cpu->slices[last % HISTORY].account != thread->booked ||
		    cpu->slices[(last - 1) % HISTORY].end > thread->since ||
		    thread->cpu != bpf_get_smp_processor_id() || wait > (__s64)MILLISECOND)
			blame_wait(thread, wait, posting->now);
		thread->wait_ns += wait;
		posting->wait_ns = wait;
	}
	change_state(thread, STATE_RUNNING, posting);
	thread->cpu = bpf_get_smp_processor_id();
	cpu->runtime_seen = thread->runtime;
}

/* Returns the account on which `posting` is due. */
static __always_inline __u32 leave_cpu(struct task_struct *task, bool preempted, struct cpu *cpu,
				       struct posting *posting)
{
	struct thread *thread = task->tgid ? member_quickly(task) : nullptr;

	slice_end(cpu, task, thread ? thread->booked : 0);
	if (!thread)
		return 0;
	switch_out(thread, task, preempted, posting);

	__u32 account = thread->booked;

	if (task->__state != TASK_DEAD)
		return account;
	post_times(account, posting);
	*posting = (struct posting){ .now = posting->now };
	counters_book(thread);
	/* A leader keeps its slot for as long as it may be a zombie. */
	thread_finish(thread, task->exit_signal < 0 || task->exit_state == EXIT_DEAD);
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *prev, struct task_struct *next)
{
	struct posting posting = { .now = bpf_ktime_get_ns() };
	struct cpu *cpu = this_cpu();

	if (!cpu)
		return 0;
	cpu->now = posting.now;

	__u32 account = leave_cpu(prev, preempted, cpu, &posting);
	struct thread *thread = next->tgid ? member_quickly(next) : nullptr;

	/* A switch between two members of one account needs only one posting. */
	if (!thread || thread->booked != account) {
		post_quickly(account, &posting);
		posting = (struct posting){ .now = posting.now };
	}
	if (thread) {
		switch_in(thread, cpu, &posting);
		post_quickly(thread->booked, &posting);
	}
	return 0;
}

static __always_inline void wake(struct thread *thread, struct task_struct *task)
{
	if (!thread || thread->state == STATE_RUNNING || thread->state == STATE_WAITING)
		return;
	/* One that is being adopted may be woken without ever having left its CPU. */
	if (thread->state == STATE_UNKNOWN && READ_BITS(task, on_cpu))
		return;

	struct posting posting = { .now = bpf_ktime_get_ns() };

	change_state(thread, STATE_WAITING, &posting);
	wait_begin(thread, task, task->thread_info.cpu);
	post_quickly(thread->booked, &posting);
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
	wake(member_quickly(task), task);
	return 0;
}

/*
 * Runs in the creator, and unlike task_newtask can never be skipped: so it also makes up for that.
 */
SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_first_wakeup, struct task_struct *task)
{
	struct thread *creator = member(bpf_get_current_task_btf());

	/* A child that was forked before its creator's adoption is left to that adoption. */
	if (creator && creator->account && task->start_time > creator->origin.time &&
	    !known_at(task)) {
		thread_join(address_of(task), creator->account, creator, 0);
		if (known_at(task))
			lose(creator->account, LOST_SKIPPED);
	}
	wake(member(task), task);
	return 0;
}

struct fine_timer {
	struct bpf_timer timer;
};

MAP(fine_timers, ARRAY, __u32, struct fine_timer, 1, 0);

/*
 * Before 6.7 the flag is refused. The kernel then moves a timer that an idle or tickless CPU starts
 * to a neighbour's CPU, unless it is running, so the caller says whether it `stays`.
 */
static __always_inline void start_on_this_cpu(struct fine_timer *fine, struct cpu *cpu, __u64 now,
					      bool stays)
{
	cpu->fine_timer_at = now;
	if (bpf_timer_start(&fine->timer, FINE_PERIOD_NS, BPF_F_TIMER_CPU_PIN) && stays)
		bpf_timer_start(&fine->timer, FINE_PERIOD_NS, 0);
}

/* Its expiry is all that is needed: on_tick() follows. */
static int fine_timer_fired(void *map, const __u32 *index, struct fine_timer *fine)
{
	struct cpu *cpu = cpu_at(*index);
	__u64 now = bpf_ktime_get_ns();

	if (cpu && now < cpu->fine_until && *index == bpf_get_smp_processor_id())
		start_on_this_cpu(fine, cpu, now, true);
	return 0;
}

__weak int fine_timer_start(__u64 now)
{
	__u32 index = bpf_get_smp_processor_id();
	struct fine_timer *fine = bpf_map_lookup_elem(&fine_timers, &index);
	struct cpu *cpu = cpu_at(index);

	/* PREEMPT_RT runs these timers in a thread, not on top of the member, or refuses them. */
	if (is_preempt_rt() || !fine || !cpu || now >= cpu->fine_until ||
	    now < cpu->fine_timer_at + 3 * FINE_PERIOD_NS)
		return 0;
	bpf_timer_init(&fine->timer, &fine_timers, CLOCK_MONOTONIC);
	bpf_timer_set_callback(&fine->timer, fine_timer_fired);
	start_on_this_cpu(fine, cpu, now, bpf_get_current_pid_tgid() && !shared.tickless);
	return 0;
}

/*
 * The running thread's CPU time, given the scheduler's sum. Between ticks that stands still and we
 * go by the clock, but only briefly, since the hypervisor may have had the CPU. On a tickless CPU
 * it moves once a second, at some moment since we last looked.
 */
static __always_inline __u64 runtime_now(const struct thread *thread, struct cpu *cpu, __u64 sum,
					 __u64 now)
{
	__u64 passed = now - thread->since, seen = cpu->runtime_seen;

	cpu->runtime_seen = sum;
	if (!shared.tickless)
		return sum == seen ? thread->runtime + min(passed, 2 * FINE_PERIOD_NS) : sum;
	if (sum == seen)
		return thread->runtime + passed;
	return min(max(thread->runtime + passed, sum), sum + passed);
}

/* Books and judges the task that the current interrupt came upon. */
static __always_inline int tick(__u64 min_interval)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct posting posting = { .now = bpf_ktime_get_ns() };
	struct cpu *cpu = this_cpu();

	if (!cpu || posting.now - cpu->now < min_interval)
		return 0;

	struct thread *thread = task->tgid ? member(task) : nullptr;
	__u64 sum = task->se.sum_exec_runtime;

	cpu->now = posting.now;
	slice_end(cpu, task, thread ? thread->booked : 0);
	if (thread)
		ensure_running(thread, sum, posting.now);
	if (!thread || thread->state != STATE_RUNNING)
		return 0;
	thread->cpu = bpf_get_smp_processor_id();
	charge(thread, runtime_now(thread, cpu, sum, posting.now), &posting);
	change_state(thread, STATE_RUNNING, &posting);
	post_times(thread->booked, &posting);
	rss_sample(thread, task);
	if (thread->stall.reclaim_from)
		reclaim_tick(thread, thread->runtime);
	judge(thread, BUDGET_CPU, 0, posting.now);
	judge_memory(thread, posting.now);
	signal_if_over(thread, posting.now);
	return 0;
}

/*
 * After any high-resolution timer, of which the scheduler's tick is usually one. That needs no perf
 * event, which Debian and Ubuntu deny to CAP_PERFMON, and comes outside the run-queue lock.
 */
SEC("tp_btf/hrtimer_expire_exit")
int BPF_PROG(on_tick)
{
	tick(0);

	struct cpu *cpu = this_cpu();

	return cpu && cpu->now < cpu->fine_until ? fine_timer_start(cpu->now) : 0;
}

/*
 * The loader runs this, by an interrupt, on a CPU whose member has had no tick: under nohz_full or
 * highres=off. It must not interrupt on_tick(), which has then just read the clock.
 */
SEC("raw_tp")
int tick_remotely(void *context)
{
	return tick(MILLISECOND);
}

#include <signal.h>
#include <string.h>

#include "base/process.h"
#include "base/worker.h"
#include "core/chain.h"
#include "core/internal.h"
#include "kernel/enforcement.h"
#include "runtimes/client.h"

#define TIMEOUT SECOND
#define CHAIN_TIMEOUT (200 * MILLISECOND)
#define STOP_TIMEOUT (300 * MILLISECOND)
#define WAKE_TIMEOUT (50 * MILLISECOND)
#define PAUSE MILLISECOND
#define PROCESSES_MAX 32

struct dump_work {
	struct job *job; /* nullptr once it no longer waits */
	uint64_t give_up;
	VEC(struct dump_request) requests;
	VEC(struct runtime_dump) dumps;
	struct chain_search chain;
};

void dumps_note_exec(struct job *job, const char *exe)
{
	static const char *const jits[] = { "java", "node", "nodejs" };

	for (size_t i = 0; exe && i < ARRAY_SIZE(jits) && options_kill(job->setup.options); i++)
		if (!strcmp(basename(exe), jits[i]) && !job->budgets.exceeded)
			account_freeze_at_breach(job->core->engine, job->account);
}

/* Each of these runtimes has threads of its own. */
static bool may_have_runtime(const struct job *job, const struct proc *proc)
{
	return proc->threads > 1 && may_see(job->setup.owner, proc->uid);
}

/* A thread outside a system call is read from its registers, so it displaces a sleeper. */
static struct target_thread *place_for(struct dump_request *request, int64_t syscall)
{
	if (request->thread_count < DUMP_THREADS)
		return &request->threads[request->thread_count++];
	for (size_t i = DUMP_THREADS; syscall < 0 && i--;)
		if (request->threads[i].syscall >= 0)
			return &request->threads[i];
	return nullptr;
}

static void add_thread(void *context, const struct event_head *event)
{
	const struct evidence_event *seen = (const void *)event;
	struct dump_work *work = context;
	struct engine *engine = work->job->core->engine;

	if (event->type != EVENT_EVIDENCE)
		return;

	struct thread thread = thread_by_slot(engine, seen->thread);
	struct proc proc = thread_proc(engine, &thread);
	struct dump_request *request = nullptr;

	vec_foreach(known, &work->requests)
		request = known->pid == seen->pid ? known : request;
	if (!request && may_have_runtime(work->job, &proc) && work->requests.count < PROCESSES_MAX)
		request = vec_push(&work->requests);

	struct target_thread *to = request ? place_for(request, seen->syscall) : nullptr;

	if (!to)
		return;
	request->pid = seen->pid;
	*to = (struct target_thread){ seen->tid,     thread.inner_tid, seen->state >= STATE_WAITING,
				      seen->syscall, .ip = seen->ip,   .sp = seen->sp,
				      .bp = seen->bp };
	memcpy(to->args, seen->args, sizeof(to->args));
}

static void take_dumps(void *context)
{
	struct dump_work *work = context;
	struct helper helper = dump_helper(TIMEOUT);
	struct runtime_dump dump;

	vec_foreach(request, &work->requests)
		if (now_ns() < work->give_up && runtime_dump_take(&helper, request, &dump))
			*vec_push(&work->dumps) = dump;
	helper_stop(&helper);
	work->chain.give_up = MIN(now_ns() + CHAIN_TIMEOUT, work->give_up - CHAIN_TIMEOUT);
	vec_foreach(taken, &work->dumps)
		vec_foreach(thread, &taken->threads)
			vec_foreach(sleeper, &work->chain.threads)
				sleeper->idle |= thread->role == ROLE_IDLE &&
						 thread->tid == sleeper->seen.tid;
	chain_search_run(&work->chain);
}

static void on_taken(void *context)
{
	auto_free struct dump_work *work = context;
	struct job *job = work->job;

	vec_foreach(dump, &work->dumps)
		if (job)
			*vec_push(&job->budgets.hang.runtimes) = *dump;
		else
			runtime_dump_free(dump);
	if (job && work->dumps.count)
		job->budgets.hang.kind = job->budgets.hang.kind ?: "loop";
	if (job)
		job->budgets.hang.chain = work->chain.links;
	else
		wait_links_free(&work->chain.links);
	for (size_t i = 0; job && i < work->chain.threads.count; i++) {
		struct hung_thread *thread = &job->budgets.hang.threads.items[i];

		if (work->chain.threads.items[i].has_peer && !thread->has_peer)
			thread->peer = work->chain.threads.items[i].peer;
		thread->has_peer |= work->chain.threads.items[i].has_peer;
	}
	vec_free(&work->chain.threads);
	vec_free(&work->dumps);
	vec_free(&work->requests);
	if (job) {
		job->dumping.work = nullptr;
		dumps_end(job);
		job_nudge(job);
	}
}

static bool is_hung(const struct job *job)
{
	return job->budgets.hang.threads.count && !strcmp(job->budgets.hang.kind, "hang");
}

/* From the evidence that was taken before the stop. */
static void prepare_chain(struct job *job, struct chain_search *chain)
{
	struct engine *engine = job->core->engine;

	chain->outside_viewer = outside_viewer(job);
	vec_foreach(thread, &job->budgets.hang.threads) {
		struct proc proc = proc_by_pid(engine, (pid_t)thread->seen.pid);
		struct proc_stat stat = {};

		proc_stat_of((pid_t)thread->seen.pid, &stat);
		*vec_push(&chain->threads) =
			(struct sleeper){ thread->seen, stat.parent,
					  .process = member_name(engine, &proc) };
		if (stat.id == (job->command ?: job->root))
			chain->root = stat.id;
	}
}

void dumps_begin(struct job *job)
{
	struct engine *engine = job->core->engine;
	bool wanted = is_hung(job);

	for_each_thread_in(thread, engine, job->account) {
		struct proc proc = thread_proc(engine, thread);

		wanted |= thread_is_alive(thread) && may_have_runtime(job, &proc);
	}
	job->dumping.froze = !job->setup.options->report_only;
	job->dumping.stopped_before_ns = job->idle.seen.state_ns[STATE_STOPPED];
	wanted &= job->budgets.exceeded <= BUDGET_DEADLINE;
	if (wanted &&
	    (job->setup.options->report_only || account_freeze_at_breach(engine, job->account)))
		job->dumping.give_up = now_ns() + TIMEOUT;
	else
		account_thaw(engine, job->account);
}

/* A sleeper may have its wake-up on the way, or be one that cannot be stopped. */
static bool is_stopping(const struct job *job, uint64_t waited_ns)
{
	for_each_thread_in(thread, job->core->engine, job->account)
		if (thread_is_alive(thread) && thread->state != STATE_STOPPED &&
		    waited_ns < (thread->state >= STATE_WAITING ? STOP_TIMEOUT : WAKE_TIMEOUT))
			return true;
	return false;
}

uint64_t dumps_step(struct job *job)
{
	struct dumping *dumping = &job->dumping;
	struct engine *engine = job->core->engine;
	uint64_t now = now_ns();

	if (now >= dumping->give_up) {
		job_unmeasured(
			job, false,
			"reading the runtimes' stacks took too long, so the frames are native");
		dumps_end(job);
		return now;
	}
	if (dumping->work)
		return dumping->give_up;
	if (!job->setup.options->report_only) {
		members_signal(engine, job->account, SIGSTOP);
		if (is_stopping(job, now + TIMEOUT - dumping->give_up))
			return now + PAUSE;
	}
	dumping->work = must(malloc(sizeof(*dumping->work)));
	*dumping->work = (struct dump_work){ .job = job, .give_up = dumping->give_up };
	ask_registers(engine, job->account, add_thread, dumping->work);
	if (is_hung(job))
		prepare_chain(job, &dumping->work->chain);
	work_start(WORK_ENFORCE, job->setup.owner, take_dumps, on_taken, dumping->work);
	return dumping->give_up;
}

void dumps_end(struct job *job)
{
	if (!job->dumping.give_up)
		return;
	if (job->dumping.work)
		job->dumping.work->job = nullptr;
	job->dumping.give_up = 0;
	job->dumping.work = nullptr;
	account_thaw(job->core->engine, job->account);
	if (job->killing.account)
		kill_step(job);
}

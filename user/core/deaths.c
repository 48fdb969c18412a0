#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "core/internal.h"

#define KEPT_MAX 100 /* of each class: the first half of this many, and the latest half */

static enum death_cause cause_of(const struct job *job, const struct proc *proc, int signal)
{
	const struct last_signal *last = &proc->last_signal;

	if ((int)last->number != signal)
		return CAUSE_UNKNOWN;
	if (last->sender == SENDER_LOADER)
		return CAUSE_BURSAR;
	if (last->sender == SENDER_PROCESS && last->pid == proc->pid)
		return CAUSE_ITSELF;
	if (last->sender == SENDER_PROCESS)
		return account_within(job->core->engine, last->account, job->account)
			       ? CAUSE_MEMBER
			       : CAUSE_OUTSIDER;
	if (signal == SIGKILL && proc->flags & PROC_OOM_VICTIM)
		return CAUSE_OOM;
	/* What the BPF programs send comes from the kernel too. */
	if (proc->flags & (signal == SIGKILL ? PROC_KILLED | PROC_SIGNALLED : PROC_SIGNALLED) &&
	    !last->stack)
		return CAUSE_BURSAR;
	return CAUSE_KERNEL;
}

static enum death_class class_of(const struct job *job, const struct proc *proc,
				 const struct death *death)
{
	struct account_status status = job_status(job);
	bool during_kill =
		status.kill_at && proc->ended + job->setup.options->grace_ns >= status.kill_at;

	if (death->signal == SIGPIPE || death->cause == CAUSE_BURSAR ||
	    death->signal == job->interrupted || (during_kill && death->cause != CAUSE_OOM))
		return DEATH_ROUTINE;
	if (death->cause == CAUSE_MEMBER ||
	    (death->cause == CAUSE_ITSELF && !proc->last_signal.stack))
		return DEATH_BY_MEMBER;
	return DEATH_UNINTENDED;
}

static void name_sender(struct job *job, const struct last_signal *last, struct death *death)
{
	bool member = death->cause == CAUSE_MEMBER;

	if ((!member && death->cause != CAUSE_OUTSIDER) || !last->pid ||
	    !may_see(member ? job->setup.owner : outside_viewer(job), last->uid))
		return;
	death->sender.pid = last->pid;
	memcpy(death->sender.comm, last->comm, COMM_SIZE);
	if (member)
		copy_script(death->sender.script, job->core->engine, last->invocation);
}

void deaths_note(struct job *job, const struct proc *proc)
{
	int status = (int)proc->status;

	if (!WIFSIGNALED(status))
		return;

	struct death death = { .signal = WTERMSIG(status),
			       .cause = cause_of(job, proc, WTERMSIG(status)),
			       .at_ns = MAX(proc->ended, job->started) - job->started };
	enum death_class class = class_of(job, proc, &death);
	auto kept = &job->deaths.kept[class];
	uint64_t number = job->deaths.total[class]++;
	struct death *place = number < KEPT_MAX
				      ? vec_push(kept)
				      : &kept->items[KEPT_MAX / 2 + number % (KEPT_MAX / 2)];

	if (may_see(job->setup.owner, proc->uid)) {
		death.name = member_name(job->core->engine, proc);
		name_sender(job, &proc->last_signal, &death);
		if (death.cause != CAUSE_UNKNOWN)
			death.stack =
				core_stack(job->core, job->setup.owner, proc->last_signal.stack);
	}
	stack_put(place->stack);
	*place = death;
}

static int earliest_first(const void *a, const void *b)
{
	return ORDER(((const struct death *)a)->at_ns, ((const struct death *)b)->at_ns);
}

void deaths_report(struct job *job, struct report *report)
{
	bool failed = job->command_exit > 0 || job->budgets.exceeded;

	for (int class = 0; class < DEATH_CLASSES; class++) {
		bool explains = class == DEATH_UNINTENDED || (class == DEATH_BY_MEMBER && failed);

		report->omitted_deaths[explains] +=
			job->deaths.total[class] - job->deaths.kept[class].count;
		vec_foreach(death, &job->deaths.kept[class]) {
			death->explains = explains;
			*vec_push(&report->deaths) = *death;
			death->stack = nullptr;
		}
	}
	vec_sort(&report->deaths, earliest_first);
	deaths_free(&job->deaths);
}

void deaths_free(struct deaths *deaths)
{
	for (int class = 0; class < DEATH_CLASSES; class++) {
		vec_foreach(death, &deaths->kept[class])
			stack_put(death->stack);
		vec_free(&deaths->kept[class]);
		deaths->total[class] = 0;
	}
}

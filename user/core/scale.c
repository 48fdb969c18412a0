/* The factor on --cpu for instrumented programs. A worker inspects what the members have run. */
#include <string.h>

#include "core/internal.h"

#define SEEN_MAX 256

static bool detects_scale(const struct job *job)
{
	return job && !job->setup.options->scale && !job->stopped;
}

static void raise_scale(struct job *job, double factor, const char *reason)
{
	if (factor <= job->scale.factor || job->budgets.exceeded)
		return;
	free(job->scale.reason);
	job->scale.factor = factor;
	job->scale.reason = reason ? must(strdup(reason)) : nullptr;
}

double job_scale(struct job *job)
{
	struct job *parent = job->setup.parent;

	if (detects_scale(job) && parent) {
		double above = job_scale(parent);

		raise_scale(job, above, parent->scale.reason);
	}
	return job->scale.factor;
}

const struct job *job_awaiting_scale(const struct job *job)
{
	for (; detects_scale(job); job = job->setup.parent)
		if (job->scale.inspection)
			return job;
	return nullptr;
}

double scale_enforced(struct job *job)
{
	return MAX(job_scale(job), job_awaiting_scale(job) ? SCALE_MAX : 0);
}

static void rescale_tree(struct job *job)
{
	struct job *child;

	if (job->setup.options->limit[BUDGET_CPU] && !job->setup.options->scale) {
		budgets_rescale(job);
		job_nudge(job);
	}
	LIST_FOREACH(child, &job->children, sibling)
		rescale_tree(child);
}

static inspected_fn on_inspected;

static void inspect_wanted(struct job *job)
{
	struct scale *scale = &job->scale;

	if (!scale->inspection && scale->asked < scale->wanted) {
		scale->inspection =
			core_inspect(job->core, job->setup.owner, scale->seen.items + scale->asked,
				     scale->wanted - scale->asked, on_inspected, job);
		scale->asked = scale->wanted;
	}
	if (scale->asked == scale->seen.count && scale->asked >= SEEN_MAX)
		scale->seen.count = scale->asked = scale->wanted = 0;
	rescale_tree(job);
}

static void on_inspected(void *context, struct instrumentation found, const char *path)
{
	struct job *job = context;

	if (path) {
		auto_free char *reason = format_string(
			"%s uses %s", job->scale.by_others ? "a program" : basename(path),
			found.name);

		raise_scale(job, found.scale, reason);
	}
	job->scale.inspection = nullptr;
	inspect_wanted(job);
}

void scale_detect(struct job *job)
{
	if (!detects_scale(job) || job->scale.wanted == job->scale.seen.count)
		return;
	job->scale.wanted = job->scale.seen.count;
	inspect_wanted(job);
}

void job_detect_scale(struct job *job)
{
	if (detects_scale(job))
		engine_drain(job->core->engine);
	for (; detects_scale(job); job = job->setup.parent)
		scale_detect(job);
}

void scale_note_exec(struct job *job, const struct proc *proc)
{
	struct scale *scale = &job->scale;

	scale->by_others |= !may_see(job->setup.owner, proc->uid);
	if (!detects_scale(job))
		return;
	vec_foreach(known, &scale->seen)
		if (*known == proc->exe)
			return;
	*vec_push(&scale->seen) = proc->exe;
	/* A span's budget is often too small to wait until a quarter of it has gone. */
	if (scale->seen.count >= SEEN_MAX ||
	    (is_light(job) && job->setup.options->limit[BUDGET_CPU]))
		scale_detect(job);
}

void scale_end(struct job *job)
{
	bool awaited = job->scale.inspection ||
		       (job->setup.parent && job_awaiting_scale(job->setup.parent));

	inspection_cancel(take(job->scale.inspection));
	vec_free(&job->scale.seen);
	if (awaited)
		rescale_tree(job);
}

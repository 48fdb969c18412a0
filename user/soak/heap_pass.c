#include "soak/heap_pass.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "core/core.h"
#include "soak/allocators.h"

#define FIRST_BATCH 2UL
#define ITERATIONS_MIN (4 * FIRST_BATCH) /* blocks of three ages */
#define SHORTEST (50 * MILLISECOND)	 /* costs less than the load, and lets more be freed */
#define LONGEST (10 * SECOND)		 /* or as long as the first pass */

struct heap_pass {
	struct scenario *scenario;
	struct allocators allocators;
	struct core *core;
	struct heap_evidence evidence;
	uint64_t began_ns, recording_from_ns;
	bool over;
};

/* The worker threads serve one core at a time. */
static bool under_way;

/* The growth of memory in bytes an iteration, or 0 if none is steady. */
static double steady_pace(const struct scenario *scenario)
{
	int64_t growth = 0;

	vec_foreach(measure, &scenario->measures)
		if (!scenario->note && measure->trend == TREND_STEADY &&
		    (!strcmp(measure->gauge.name, "rss") || !strcmp(measure->gauge.name, "malloc")))
			growth = MAX(growth,
				     measure->samples[scenario->taken - 1] - measure->samples[0]);
	return growth ? (double)growth / (double)scenario->iterations : 0;
}

static int adopt(struct engine *engine, const struct heap_probes *probes)
{
	int account = account_open(engine, &(struct account_setup){ .owner = ANY_OWNER });
	int came = account;

	vec_foreach(probe, &probes->list)
		if (came >= 0 && !proc_by_pid(engine, probe->pid).serial)
			came = members_adopt(engine, account, ADOPT_PROCESS, probe->pid, 0);
	return MIN(came, 0);
}

static int attach(struct heap_pass *pass, const struct heap_pass_setup *setup)
{
	const struct heap_probes *probes = &pass->allocators.probes;
	int error = allocators_find(&pass->allocators, setup->proc_dir, setup->with_descendants);

	if (!error && !probes->list.count)
		return fail(ENOENT, "the program has no malloc() that can be found. It manages its "
				    "memory itself, as Go does, or it is static and stripped");
	error = error
			?: core_open(&pass->core,
				     &(struct engine_setup){ .cpu_only = true,
							     .heap = true,
							     .detach_later = setup->is_ours });
	error = error ?: adopt(pass->core->engine, probes);
	error = error ?: heap_watch(pass->core->engine, probes);
	if (geteuid() && (error == -EPERM || error == -EACCES))
		return fail(EPERM, "probes on the allocator need root. Run the same command with "
				   "sudo to get the line");
	if (error == -EPERM || error == -EACCES)
		return fail(
			EPERM,
			"probes on the allocator need CAP_SYS_ADMIN on the host, so run this in "
			"a privileged container or outside one (%s)",
			failure());
	return error;
}

struct heap_pass *heap_pass_start(struct scenario *scenario, const struct heap_pass_setup *setup)
{
	const char *refusal = setup->refusal
				      ?: under_way ? "another scenario had the probes; use --only"
						   : nullptr;
	double pace = steady_pace(scenario);

	scenario->heap.was_due = pace > 0;
	if (pace > 0 && refusal)
		scenario->heap.note = must(strdup(refusal));
	if (pace <= 0 || refusal)
		return nullptr;

	struct heap_pass *pass = must(malloc(sizeof(*pass)));

	*pass = (struct heap_pass){
		.scenario = scenario,
		.evidence = { .pace = pace, .iterations = scenario->warmup + scenario->iterations },
		.began_ns = now_ns(),
	};
	under_way = true;
	if (attach(pass, setup)) {
		heap_pass_end(pass, failure());
		return nullptr;
	}
	pass->recording_from_ns = now_ns();
	return pass;
}

uint64_t heap_pass_batch(const struct heap_pass *pass)
{
	return pass->over ? 0 : pass->evidence.last.iterations ?: FIRST_BATCH;
}

static void add_site(void *context, uint64_t stack, const struct heap_sums *sums)
{
	struct heap_pass *pass = context;

	*vec_push(&pass->evidence.last.sites) = (struct heap_site){
		core_stack(pass->core, ANY_OWNER, stack) ?: stack_new(0),
		*sums,
	};
}

/* Makes room for another survey. */
static void retire_survey(struct heap_evidence *evidence)
{
	uint64_t iterations = evidence->last.iterations;

	heap_survey_free(&evidence->previous);
	*(iterations == FIRST_BATCH ? &evidence->first : &evidence->previous) = evidence->last;
	evidence->last = (struct heap_survey){ .iterations = 2 * iterations ?: FIRST_BATCH };
}

/* The next batch would take as long as all before it. */
static bool is_long_enough(const struct heap_pass *pass)
{
	uint64_t spent_ns = now_ns() - pass->recording_from_ns;

	return (pass->scenario->heap.lines.is_settled && spent_ns >= SHORTEST) ||
	       pass->evidence.last.iterations >= pass->evidence.iterations ||
	       2 * spent_ns > MAX(LONGEST, pass->scenario->wall_ns);
}

void heap_pass_sample(struct heap_pass *pass)
{
	struct heap_result *result = &pass->scenario->heap;
	struct heap_survey *survey = &pass->evidence.last;
	struct heap_counts counts = {};

	retire_survey(&pass->evidence);

	int error = heap_end_period(pass->core->engine, &counts, add_site, pass);

	if (!error && counts.lost)
		error = fail(ENOSPC, "more than %d blocks or %d mappings were alive at once",
			     HEAP_BLOCKS, HEAP_MAPPINGS);
	if (error)
		result->note = format_string("the second pass stopped: %s", failure());
	work_finish(WORK_REPORT);
	survey->unknown_frees = counts.unknown_frees;
	result->iterations = survey->iterations;
	pass->over = error;
	if (error || survey->iterations < ITERATIONS_MIN)
		return;
	heap_lines_free(&result->lines);
	result->lines = heap_lines_of(&pass->evidence);
	pass->over = is_long_enough(pass);
}

/* Why the lines do not add up to the growth, or nullptr. */
static char *explain(const struct heap_pass *pass)
{
	const struct heap_lines *lines = &pass->scenario->heap.lines;
	const char *what = lines->list.count ? "the rest" : "the growth";

	if (lines->fit == FIT_MORE)
		return format_string(
			"these lines keep more than the process grows by. Some of it is "
			"never written to, or is freed later than the pass could see");
	if (lines->fit == FIT_EQUAL)
		return nullptr;
	if (pass->allocators.processes > HEAP_PROCS)
		return format_string("%s may be in another process: only the %d largest of %zu had "
				     "probes. Soak the one that grows with --pid",
				     what, HEAP_PROCS, pass->allocators.processes);
	if (pass->allocators.has_python)
		return format_string(
			"%s is probably in small objects, which Python keeps in pools of "
			"its own. Set PYTHONMALLOC=malloc to get their lines",
			what);
	return format_string("%s is not in blocks that stay. It may be in the heap of a garbage "
			     "collector, a pool of the program's own, stacks, or fragmentation",
			     what);
}

void heap_pass_end(struct heap_pass *pass, const char *why)
{
	struct heap_result *result = &pass->scenario->heap;

	if (!result->note && why)
		result->note = format_string(
			"%s%s", pass->recording_from_ns ? "the second pass stopped: " : "", why);
	else if (!result->note)
		result->note = explain(pass);
	core_close(pass->core);
	heap_survey_free(&pass->evidence.first);
	heap_survey_free(&pass->evidence.previous);
	heap_survey_free(&pass->evidence.last);
	allocators_free(&pass->allocators);
	result->wall_ns = now_ns() - pass->began_ns;
	under_way = false;
	free(pass);
}

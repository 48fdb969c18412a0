#include "soak/loops.h"

#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "report/json.h"
#include "soak/heap_pass.h"
#include "soak/usage.h"
#include "view/views.h"

struct loop {
	struct loop *next;
	struct loops *loops;
	struct client *client;
	struct trial *trial;
	struct heap_pass *heap_pass; /* follows the trial */
	int proc_dir;
};

/* Records and frees it. */
static void release_loop(void *state)
{
	struct loop *loop = state, **link = &loop->loops->running;

	if (loop->heap_pass)
		heap_pass_end(loop->heap_pass, "the program left the loop");
	if (!trial_result(loop->trial))
		trial_stop(loop->trial, FOUND_UNMEASURED,
			   "the program left the loop before its end");
	trial_record(loop->trial, &loop->loops->scenarios);
	progress_clear(&loop->loops->progress);
	while (*link != loop)
		link = &(*link)->next;
	*link = loop->next;
	client_keep(loop->client, release_loop, nullptr);
	close(loop->proc_dir);
	free(loop);
}

size_t loops_running(const struct loops *loops, pid_t client)
{
	size_t count = 0;

	for (const struct loop *loop = loops->running; loop; loop = loop->next)
		count += client_peer(loop->client)->pid == client;
	return count;
}

void loops_abandon(struct loops *loops)
{
	for (struct loop *loop = loops->running, *next; loop; loop = next) {
		next = loop->next;
		client_close(loop->client);
		release_loop(loop);
	}
}

static void answer(struct loop *loop)
{
	auto_wire struct wire_line reply = wire_start("ok");
	struct client *client = loop->client;
	const struct scenario *result = trial_result(loop->trial);

	if (loop->heap_pass) {
		progress_draw_heap_pass(&loop->loops->progress);
		wire_add_integer(&reply, "run", (int64_t)heap_pass_batch(loop->heap_pass));
	} else if (result) {
		json_auto_t *report = must(json_pack("{so}", "soak", scenarios_json(result, 1)));
		auto_free char *table = view_render(view_soak, report);
		auto_free char *problems = view_render(view_problems, report);
		auto_free char *text = format_string("%s%s", problems, table);

		wire_add(&reply, "verdict",
			 verdict_name(judge_findings(result->findings, 0).verdict));
		wire_add_integer(&reply, "wall_ns", (int64_t)result->wall_ns);
		wire_add(&reply, "text", text);
		release_loop(loop);
	} else {
		progress_draw(&loop->loops->progress, loop->trial, 0);
		wire_add_integer(&reply, "run", (int64_t)trial_batch(loop->trial));
	}
	client_reply(client, &reply);
}

static int read_plan(struct soak_plan *plan, const struct wire_message *request)
{
	int error = 0;

	wire_foreach(field, request)
		if (!error && strcmp(field->key, "name") != 0)
			error = soak_plan_set(plan, field->key, field->value ?: "");
	return error;
}

int loops_start(struct loops *loops, struct client *client, int proc_dir,
		const struct wire_message *request)
{
	auto_close int dir = proc_dir;
	const char *name = wire_get(request, "name");
	struct soak_plan plan = loops->defaults ? *loops->defaults : soak_plan_default();
	int error = read_plan(&plan, request);

	if (error)
		return error;
	if (!name || !*name || strlen(name) > 1024)
		return fail(EINVAL, "a soak needs a name, of at most 1024 bytes");
	if (client_state(client, release_loop))
		return fail(EBUSY, "this connection is already soaking");
	if (loops->scenarios.list.count >= SCENARIOS_MAX)
		return fail(E2BIG, "a report holds at most %d soak scenarios", SCENARIOS_MAX);
	if (loops->only && strcmp(loops->only, name) != 0) {
		auto_wire struct wire_line reply = wire_start("ok verdict=skipped");

		client_reply(client, &reply);
		return 0;
	}

	struct loop *loop = must(malloc(sizeof(*loop)));

	*loop = (struct loop){ loops->running,	       loops,	client,
			       trial_new(name, &plan), nullptr, take_fd(&dir) };
	loops->running = loop;
	client_keep(client, release_loop, loop);
	answer(loop);
	return 0;
}

/* A pass would hold up the loop that judges a run's budgets. */
static void start_heap_pass(struct loop *loop)
{
	const struct heap_pass_setup setup = {
		.proc_dir = loop->proc_dir,
		.is_ours = true,
		.refusal = loop->loops->defaults
				   ? loop->loops->no_probes
				   : "run the program under 'sudo bursar soak' to get the line",
	};

	loop->heap_pass = heap_pass_start(trial_result(loop->trial), &setup);
}

static void continue_heap_pass(struct loop *loop, bool failed)
{
	if (!failed)
		heap_pass_sample(loop->heap_pass);
	if (failed || !heap_pass_batch(loop->heap_pass))
		heap_pass_end(take(loop->heap_pass), failed ? "an iteration failed" : nullptr);
}

struct loops *loops_of(const struct client *client)
{
	const struct loop *loop = client_state(client, release_loop);

	return loop ? loop->loops : nullptr;
}

struct loop_sample {
	int proc_dir; /* its own, since the loop may end while it is read */
	struct gauges gauges;
	struct usage usage;
	char *problem;
};

static void give_up(struct loop *loop, const char *why)
{
	trial_stop(loop->trial, FOUND_UNMEASURED, why);
	client_fail(loop->client, why);
	release_loop(loop);
}

static void after_sample(struct loop *loop)
{
	if (trial_result(loop->trial))
		start_heap_pass(loop);
	answer(loop);
}

struct loop_sample *sample_begin(struct client *client, const struct wire_message *request)
{
	struct loop *loop = client_state(client, release_loop);

	if (!loop) {
		client_fail(client, "no soak was started on this connection");
	} else if (loop->heap_pass) {
		continue_heap_pass(loop, wire_get(request, "failed"));
		answer(loop);
	} else if (wire_get(request, "failed")) {
		trial_stop(loop->trial, FOUND_FAILURE, "an iteration failed");
		after_sample(loop);
	} else {
		auto_free struct loop_sample *sample = must(calloc(1, sizeof(*sample)));
		int error = gauges_read(&sample->gauges, request);

		if (!error && (sample->proc_dir = fcntl(loop->proc_dir, F_DUPFD_CLOEXEC, 0)) < 0)
			error = fail_errno("cannot open the worker's folder in /proc");
		if (!error)
			return take(sample);
		give_up(loop, failure());
	}
	return nullptr;
}

void sample_read(void *context)
{
	struct loop_sample *sample = context;

	if (usage_add(&sample->usage, sample->proc_dir))
		sample->problem = must(strdup(failure()));
	close(sample->proc_dir);
}

void sample_end(void *context, struct client *client)
{
	auto_free struct loop_sample *sample = context;
	auto_free char *problem = sample->problem;
	struct loop *loop = client ? client_state(client, release_loop) : nullptr;

	if (!loop)
		return;
	if (problem || trial_sample(loop->trial, &sample->usage, &sample->gauges))
		give_up(loop, problem ?: failure());
	else
		after_sample(loop);
}

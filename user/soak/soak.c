#include "soak/soak.h"

#include <ctype.h>
#include <string.h>

#include "base/locate.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "base/text.h"
#include "soak/heap_pass.h"
#include "soak/loops.h"
#include "soak/usage.h"
#include "soak/worker.h"

#define READY_PAUSE (50 * MILLISECOND)

struct session {
	const struct soak *soak;
	struct worker *worker;
	struct loops loops;
};

static int await_ready(const struct soak *soak, struct worker *worker)
{
	uint64_t until_ns = now_ns() + soak->timeout_ns;
	int error;

	while ((error = worker_run(worker, soak->ready, nullptr)) == -ECHILD && now_ns() < until_ns)
		if ((error = worker_pause(worker, READY_PAUSE)))
			break;
	return error ? fail(-error, "--ready: %s", failure()) : 0;
}

/* Any line will do as an answer. One in the socket's syntax can carry gauges. */
static int iterate(struct worker *worker, const struct named *scenario, struct gauges *gauges)
{
	struct wire_message message;
	char *answer;

	if (!scenario->is_line)
		return worker_run(worker, scenario->text, nullptr);

	int error = worker_ask(worker, scenario->text, &answer);

	if (error)
		return error;
	if (!strncasecmp(answer, "error", 5))
		return fail(ECHILD, "the worker answered '%.200s'", answer);
	if (!strstr(answer, "gauge="))
		return 0;

	const char *fault = wire_parse(answer, strlen(answer), &message);

	if (fault || !wire_get(&message, "gauge"))
		return fail(EPROTO, "an answer with gauges should read 'ok gauge=NAME:INTEGER'");
	return gauges_read(gauges, &message);
}

static int read_gauge(struct worker *worker, const struct named *gauge, struct gauges *gauges)
{
	int64_t value;
	char *output;
	int error = worker_run(worker, gauge->text, &output);

	if (error)
		return fail(error == -ECHILD ? EPROTO : -error, "gauge %s: %s", gauge->name,
			    failure());
	for (size_t length = strlen(output); length && isspace((unsigned char)output[length - 1]);)
		output[--length] = '\0';
	if (wire_integer(output + strspn(output, " \t"), &value))
		return fail(EPROTO, "gauge %s: its command printed '%.80s', not one integer",
			    gauge->name, output);
	return gauges_set(gauges, gauge->name, value, 0);
}

static int run_batch(struct session *session, const struct named *scenario, struct trial *trial)
{
	struct gauges gauges = {};
	struct usage usage;
	int error = 0;

	for (uint64_t i = 0; !error && i < trial_batch(trial); i++) {
		progress_draw(&session->loops.progress, trial, i);
		error = iterate(session->worker, scenario, &gauges);
	}
	vec_foreach(gauge, &session->soak->gauges.list)
		error = error ?: read_gauge(session->worker, gauge, &gauges);
	if (!error)
		error = usage_of_tree(&usage, session->worker->proc_dir);
	return worker_pause(session->worker, 0) ?: error ?: trial_sample(trial, &usage, &gauges);
}

static int run_heap_pass(struct session *session, const struct named *scenario,
			 struct scenario *result)
{
	const struct heap_pass_setup setup = {
		.proc_dir = session->worker->proc_dir,
		.with_descendants = true,
		.is_ours = session->worker->ours,
		.refusal = session->loops.no_probes,
	};
	struct heap_pass *pass = heap_pass_start(result, &setup);
	struct gauges gauges = {};
	int error = 0;

	if (!pass)
		return 0;
	progress_draw_heap_pass(&session->loops.progress);
	while (!error && heap_pass_batch(pass)) {
		for (uint64_t left = heap_pass_batch(pass); !error && left; left--)
			error = iterate(session->worker, scenario, &gauges);
		if (!error)
			heap_pass_sample(pass);
	}
	heap_pass_end(pass, error ? failure() : nullptr);
	progress_clear(&session->loops.progress);
	return error;
}

/* Says whether the worker is fit for another scenario. */
static bool run_scenario(struct session *session, const struct named *scenario)
{
	struct trial *trial = trial_new(scenario->name, &session->soak->plan);
	int error = 0;

	while (!error && !trial_result(trial))
		error = run_batch(session, scenario, trial);
	progress_clear(&session->loops.progress);
	if (error) {
		bool its_fault = error == -ECHILD || error == -ESRCH || error == -ETIMEDOUT;

		trial_stop(trial, its_fault ? FOUND_FAILURE : FOUND_UNMEASURED, failure());
	} else {
		error = run_heap_pass(session, scenario, trial_result(trial));
	}
	trial_record(trial, &session->loops.scenarios);
	return !error || error == -ECHILD;
}

static int drive(struct session *session)
{
	const struct soak *soak = session->soak;
	bool takes_lines = false;

	vec_foreach(scenario, &soak->scenarios.list)
		takes_lines |= scenario->is_line;

	int error = soak->pid ? worker_adopt(session->worker, soak->pid)
			      : worker_start(session->worker, soak->command, takes_lines);

	if (!error && soak->ready)
		error = await_ready(soak, session->worker);
	vec_foreach(scenario, &soak->scenarios.list)
		if (!error && (!soak->only || !strcmp(soak->only, scenario->name)) &&
		    !run_scenario(session, scenario))
			break;
	return error;
}

static int admit_worker(void *context, const struct ucred *peer)
{
	const struct session *session = context;

	if (peer->pid && getpgid(peer->pid) == session->worker->pid)
		return 0;
	return fail(EPERM, "only the process group that `bursar soak` started may use its socket");
}

static int on_soak(void *context, struct client *client, const struct wire_message *request)
{
	struct session *session = context;
	int dir = procfs_open(client_peer(client)->pid);

	if (dir < 0)
		return fail(-dir, "cannot find the client in /proc");
	return loops_start(&session->loops, client, dir, request);
}

/* This loop judges no budget, so it can wait. */
static int on_sample(void *, struct client *client, const struct wire_message *request)
{
	struct loop_sample *sample = sample_begin(client, request);

	if (sample) {
		sample_read(sample);
		sample_end(sample, client);
	}
	return 0;
}

static void on_ending(evutil_socket_t fd, short what, void *base)
{
	(void)fd, (void)what;
	event_base_loopbreak(base);
}

static int host(struct session *session)
{
	static const struct verb verbs[] = { { "soak", on_soak }, { "sample", on_sample }, { 0 } };
	struct event_base *base = must(event_base_new());
	struct server *server = server_new(base, nullptr);
	struct worker *worker = session->worker;
	int error = server ? 0 : -EIO;

	if (server) {
		server_add_verbs(server, verbs, session);
		server_set_gate(server, admit_worker, session);
		setenv(SOCKET_VARIABLE, server_address(server), 1);
		error = worker_start(worker, session->soak->command, false);
	}
	if (!error) {
		event_base_once(base, worker->pidfd, EV_READ, on_ending, base, nullptr);
		event_base_once(base, worker->signals, EV_READ, on_ending, base, nullptr);
		event_base_dispatch(base);
		worker_pause(worker, 0);
	}
	server_free(server);
	event_base_free(base);
	return error;
}

static struct report *make_report(struct session *session, uint64_t wall_ns)
{
	const struct soak *soak = session->soak;
	const struct worker *worker = session->worker;
	auto_free char *name =
		soak->pid ? format_string("pid %d", soak->pid) : must(strdup(soak->command[0]));
	struct report *report = report_new("soak", name, PARTS_SOAK);

	report->started_unix_ns = clock_ns(CLOCK_REALTIME) - wall_ns;
	report->books.wall_ns = wall_ns;
	report->command_exit = soak->scenarios.list.count ? -1 : worker->status;
	report->interrupted = worker->interrupted;
	report->soak = session->loops.scenarios;
	session->loops.scenarios = (struct scenarios){};

	bool none_ran = !report->soak.list.count && report->command_exit <= 0;

	report->findings = scenarios_findings(&report->soak) |
			   found_if(none_ran || worker->interrupted, FOUND_UNMEASURED);
	if (none_ran)
		sentences_add(&report->diagnosis->unmeasured,
			      "no scenario ran: give --scenario or --send, or a program that calls "
			      "bursar_soak() by that name");
	report_finish(report);
	if (worker->interrupted)
		report->judgement.exit_status = 128 + worker->interrupted;
	return report;
}

int soak_run(const struct soak *soak, struct report **report)
{
	struct session session = { .soak = soak,
				   .worker = worker_new(soak->timeout_ns),
				   .loops = { .only = soak->only,
					      .defaults = &soak->plan,
					      .no_probes = soak->no_probes ? "--no-probes was given"
									   : nullptr,
					      .progress = progress_new(soak->quiet) } };
	uint64_t began_ns = now_ns();

	if (!session.worker)
		return -EIO;

	int status = soak->scenarios.list.count ? drive(&session) : host(&session);

	if (status && session.worker->status) {
		warn_user("%s", failure());
		status = session.worker->status;
	} else if (!status) {
		worker_stop(session.worker);
		*report = make_report(&session, now_ns() - began_ns);
	}
	worker_free(session.worker);
	scenarios_free(&session.loops.scenarios);
	return status;
}

/* A scrape reads the totals that the kernel keeps for each account, and nothing in /proc. */
#include <fcntl.h>
#include <inttypes.h>
#include <stddef.h>
#include <string.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "agent/internal.h"
#include "report/counters.h"

struct page {
	struct evbuffer *out;
	bool open_metrics;
	const char *name; /* of the present family's samples */
	VEC(struct series) series;
};

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

/* A name that ends in _total is a counter's, and OpenMetrics calls the family without it. */
static void family(struct page *page, const char *name, const char *help)
{
	bool counter = ends_with(name, "_total");
	int length = (int)(strlen(name) - (counter && page->open_metrics ? strlen("_total") : 0));

	page->name = name;
	evbuffer_add_printf(page->out, "# HELP %.*s %s\n# TYPE %.*s %s\n", length, name, help,
			    length, name, counter ? "counter" : "gauge");
}

static void add_label(struct page *page, const char *name, const char *value)
{
	evbuffer_add_printf(page->out, "%s=\"", name);
	for (; *value; value++)
		evbuffer_add_printf(page->out, "%s%c", strchr("\"\\", *value) ? "\\" : "", *value);
	evbuffer_add(page->out, "\"", 1);
}

/* `labels` has names and clean texts by turns, then nullptr. Times are given in nanoseconds. */
static void add_sample(struct page *page, uint64_t value, const char *const *labels)
{
	evbuffer_add_printf(page->out, "%s", page->name);
	for (const char *const *label = labels; *label; label += 2) {
		evbuffer_add(page->out, label == labels ? "{" : ",", 1);
		add_label(page, label[0], label[1]);
	}
	evbuffer_add_printf(page->out, *labels ? "} " : " ");
	if (strstr(page->name, "_seconds"))
		evbuffer_add_printf(page->out, "%llu.%09llu\n", value / SECOND, value % SECOND);
	else
		evbuffer_add_printf(page->out, "%" PRIu64 "\n", value);
}

#define sample(page, value, ...) \
	add_sample(page, value, (const char *const[]){ __VA_ARGS__, nullptr })

static void single(struct page *page, const char *name, const char *help, uint64_t value)
{
	family(page, name, help);
	sample(page, value, nullptr);
}

/* Null for a counter that is not measured, which so has no series. */
static char *counter_metric(const struct agent *agent, const char *of, enum counter counter)
{
	return engine_counted(agent->core->engine) & 1U << counter
		       ? format_string("bursar_%s_%s", of, counter_names[counter].metric)
		       : nullptr;
}

static void write_jobs(struct page *page, const struct agent *agent)
{
	const struct job_totals *totals = &agent->totals;

	single(page, "bursar_connections", "Connections to the socket.",
	       server_client_count(agent->server));
	single(page, "bursar_jobs", "Jobs that are being accounted for.",
	       client_jobs_count(agent->client_jobs));
	single(page, "bursar_job_refusals_total", "Jobs that were turned away.", totals->refused);
	family(page, "bursar_job_verdicts_total", "Jobs that have ended, by verdict.");
	for (int i = 0; i < VERDICT_COUNT; i++)
		sample(page, totals->verdicts[i], "verdict", verdict_name(i));
	family(page, "bursar_job_breaches_total", "Budgets that jobs have exceeded.");
	for (int budget = BUDGET_NONE + 1; budget < BUDGET_COUNT; budget++)
		sample(page, totals->breaches[budget], "budget", budget_name(budget));
	single(page, "bursar_job_cpu_seconds_total", "CPU time of the jobs that have ended.",
	       totals->cpu_ns);
	single(page, "bursar_job_wait_seconds_total",
	       "Time that the jobs that have ended waited for a CPU.", totals->wait_ns);
	for (enum counter it = 0; it < COUNTER_COUNT; it++) {
		auto_free char *name = counter_metric(agent, "job", it);

		if (name)
			single(page, name, counter_names[it].help, totals->counters.of[it]);
	}
}

static void keep_series(void *context, const struct series *series)
{
	*vec_push(&((struct page *)context)->series) = *series;
}

#define AT(member) offsetof(struct series, member)

static const struct column {
	const char *name, *help;
	size_t offset;
} columns[] = {
	{ "bursar_watch_accounts", "Cgroups in which the watch has processes.", AT(accounts) },
	{ "bursar_watch_starts_total", "Accounts begun, so one more for each restart.",
	  AT(starts) },
	{ "bursar_watch_breaches_total", "Accounts that exceeded a budget.", AT(breaches) },
	{ "bursar_watch_cpu_seconds_total", "CPU time since adoption.", AT(cpu_ns) },
	{ "bursar_watch_wait_seconds_total", "Time spent waiting for a CPU.", AT(wait_ns) },
	{ "bursar_watch_resident_bytes", "Resident memory, summed over processes.", AT(rss_bytes) },
};

static void write_column(struct page *page, struct column column)
{
	family(page, column.name, column.help);
	vec_foreach(series, &page->series)
		sample(page, *(const uint64_t *)((const char *)series + column.offset), "watch",
		       series->watch, "command", series->command);
}

static void write_watches(struct page *page, const struct agent *agent)
{
	members_count(agent->core->engine, 0);
	watches_each_series(agent->watches, keep_series, page);
	if (!page->series.count)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		write_column(page, columns[i]);
	for (int i = 0; i < LEVEL_COUNT; i++)
		write_column(page, (struct column){ counter_classes[i].metric,
						    counter_classes[i].help, AT(levels[i]) });
	for (enum counter it = 0; it < COUNTER_COUNT; it++) {
		auto_free char *name = counter_metric(agent, "watch", it);

		if (name)
			write_column(page, (struct column){ name, counter_names[it].help,
							    AT(counters.of[it]) });
	}
	family(page, "bursar_watch_growth", "What is held that was not held at the baseline.");
	vec_foreach(series, &page->series)
		for (size_t kind = 0; kind < (series->tallied ? GROWTH_KINDS : HELD_KINDS); kind++)
			sample(page, series->growth[kind], "watch", series->watch, "command",
			       series->command, "kind", growth_kind_name(kind));
	single(page, "bursar_watch_refusals_total", "Times that a match could not be adopted.",
	       agent->unwatched);
	vec_free(&page->series);
}

static void write_losses(struct page *page, const struct agent *agent)
{
	static const char *const causes[] = { "tasks",	 "fds",	    "leaks",
					      "details", "skipped", "answers" };
	static_assert(ARRAY_SIZE(causes) == LOSS_COUNT, "each kind of loss needs a label");
	struct engine *engine = agent->core->engine;

	family(page, "bursar_lost_events_total", "Events that were dropped or skipped.");
	for (int kind = 0; kind < LOSS_COUNT; kind++) {
		uint64_t lost = agent->lost[kind];

		for (uint32_t slot = 1; slot <= agent->accounts; slot++)
			if (agent->core->jobs[slot])
				lost += account_status(engine, slot).lost[kind];
		if (kind == LOST_SKIPPED)
			lost += engine_skipped_fd_events(engine);
		sample(page, lost, "cause", causes[kind]);
	}
	single(page, "bursar_log_dropped_lines_total", "Log lines that nobody read in time.",
	       journal_dropped(agent->journal));
}

static void write_self(struct page *page, const struct agent *agent)
{
	auto_free char *status = procfs_read(AT_FDCWD, "/proc/self/status", nullptr);
	int64_t resident = procfs_field(status, "VmRSS:");

	family(page, "bursar_build_info", "The version, and which hooks see fds.");
	sample(page, 1, "version", BURSAR_VERSION, "fd_source",
	       engine_fd_source(agent->core->engine));
	single(page, "bursar_policy_stale",
	       "1 if the last reload failed, and the old policy holds.", agent->policy_stale);
	single(page, "bursar_kernel_memory_bytes", "Memory of the BPF maps.",
	       engine_memory(agent->core->engine));
	single(page, "process_cpu_seconds_total", "CPU time of the agent's process.",
	       clock_ns(CLOCK_PROCESS_CPUTIME_ID));
	single(page, "process_resident_memory_bytes",
	       "Its resident memory, with the maps it has mapped.",
	       resident > 0 ? 1024 * resident : 0);
}

void metrics_write(void *context, struct evbuffer *out, bool open_metrics)
{
	const struct agent *agent = context;
	struct page page = { .out = out, .open_metrics = open_metrics };

	if (agent->server)
		write_jobs(&page, agent);
	write_watches(&page, agent);
	write_losses(&page, agent);
	write_self(&page, agent);
	if (open_metrics)
		evbuffer_add_printf(out, "# EOF\n");
}

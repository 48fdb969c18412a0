#include "agent/journal.h"

#include <event2/buffer.h>
#include <limits.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/worker.h"
#include "config/options.h"
#include "report/json.h"
#include "view/views.h"

#define RETRY (100 * MILLISECOND)
#define PARTING_MS 1000

struct journal {
	int fd;
	struct evbuffer *backlog;
	struct event *retry;
	uint64_t dropped;
};

/* The fd is shared with others, so it stays blocking; a writable pipe takes PIPE_BUF at once. */
static void flush(struct journal *journal, int timeout_ms)
{
	struct pollfd out = { .fd = journal->fd, .events = POLLOUT };
	struct timeval retry = to_timeval(RETRY);

	while (evbuffer_get_length(journal->backlog) && poll(&out, 1, timeout_ms) > 0)
		if (evbuffer_write_atmost(journal->backlog, journal->fd, PIPE_BUF) <= 0)
			break;
	if (evbuffer_get_length(journal->backlog))
		evtimer_add(journal->retry, &retry);
}

static void on_retry(evutil_socket_t fd, short what, void *journal)
{
	(void)fd, (void)what;
	flush(journal, 0);
}

struct journal *journal_new(struct event_base *base, int fd)
{
	struct journal *journal = must(calloc(1, sizeof(*journal)));

	journal->fd = fd;
	journal->backlog = must(evbuffer_new());
	journal->retry = must(evtimer_new(base, on_retry, journal));
	return journal;
}

void journal_free(struct journal *journal)
{
	if (!journal)
		return;
	work_finish(WORK_REPORT);
	flush(journal, PARTING_MS);
	event_free(journal->retry);
	evbuffer_free(journal->backlog);
	free(journal);
}

static json_t *time_now(void)
{
	uint64_t now = clock_ns(CLOCK_REALTIME);
	time_t seconds = (time_t)(now / SECOND);
	struct tm parts;
	char text[32];

	strftime(text, sizeof(text), "%FT%T", gmtime_r(&seconds, &parts));
	return json_sprintf("%s.%03dZ", text, (int)(now % SECOND / MILLISECOND));
}

struct line {
	struct journal *journal;
	json_t *entry;
	describe_fn *describe;
	void *subject;
	char *text;
};

static struct line *line_new(struct journal *journal, const char *event, json_t *fields)
{
	struct line *line = must(calloc(1, sizeof(*line)));

	line->journal = journal;
	line->entry = must(json_pack("{so ss}", "time", time_now(), "event", event));
	json_object_update_new(line->entry, fields);
	return line;
}

static void render(void *context)
{
	struct line *line = context;

	if (line->describe)
		json_object_update_new(line->entry, line->describe(line->subject));
	line->text = view_render(json_print_compact, line->entry);
	json_decref(line->entry);
}

static void append(void *context)
{
	auto_free struct line *line = context;
	auto_free char *text = line->text;
	struct journal *journal = line->journal;

	if (evbuffer_get_length(journal->backlog) + strlen(text) >= JOURNAL_BACKLOG_MAX)
		journal->dropped++;
	else
		evbuffer_add_printf(journal->backlog, "%s\n", text);
	flush(journal, 0);
}

void journal_write(struct journal *journal, const char *event, json_t *fields)
{
	struct line *line = line_new(journal, event, fields);

	render(line);
	append(line);
}

void journal_write_later(struct journal *journal, const char *event, json_t *fields, uid_t user,
			 describe_fn *describe, void *subject)
{
	struct line *line = line_new(journal, event, fields);

	line->describe = describe;
	line->subject = subject;
	work_start(WORK_REPORT, user, render, append, line);
}

uint64_t journal_dropped(const struct journal *journal)
{
	return journal->dropped;
}

json_t *journal_counts(const struct leaks *leaks)
{
	json_t *counts = json_object();

	for_each_kind(kind)
		if (leaks->kinds & 1U << kind)
			json_put(counts, resource_classes[kind].plural,
				 number_if(true, leaks->found[kind]));
	return counts;
}

json_t *journal_summary(const struct report *report)
{
	return json_pack("{ss si so sI sI sI sI ss? so?}", "verdict",
			 verdict_name(report->judgement.verdict), "exit_status",
			 report->judgement.exit_status, "command_exit",
			 number_if(report->command_exit >= 0, report->command_exit), "wall_ns",
			 report->books.wall_ns, "cpu_ns", report->books.cpu_ns, "wait_ns",
			 report->books.wait_ns, "lost_events", report->lost_events, "exceeded",
			 budget_name(report->diagnosis->budget.exceeded), "leaks",
			 report->leaks ? journal_counts(report->leaks) : nullptr);
}

json_t *journal_take_summary(void *subject)
{
	auto_report struct report *report = subject;

	return journal_summary(report);
}

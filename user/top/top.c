#include "top/top.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "base/units.h"
#include "top/screen.h"

#define FIRST_SCREEN_NS (250 * MILLISECOND)

static int sample(struct top *top)
{
	int error = machine_sample(&top->machine);

	if (error)
		return error;
	groupings_build(&top->groupings, &top->machine.processes, top->machine.now);
	return focus_follow(&top->focus, &top->machine, &top->groupings);
}

static void print_text(const struct top *top, const struct table *table,
		       const struct listing *listing, const json_t *opened)
{
	auto_free char *summary = table_summary(table, &top->groupings.total);
	auto_free char *heading = table_heading(table);
	json_auto_t *explanation = opened ? table_explain(opened) : nullptr;
	time_t now = time(nullptr);
	char clock[16];
	const json_t *text;
	size_t i;

	strftime(clock, sizeof(clock), "%T", localtime(&now));
	printf("%s%s  %s\n%s\n", top->samples > 1 ? "\n" : "", clock, summary, heading);
	vec_foreach(line, &listing->lines) {
		auto_free char *cells = table_line(table, line);

		puts(cells);
	}
	json_array_foreach(explanation, i, text)
		puts(json_string_value(text));
}

static int print(struct top *top)
{
	const struct top_setup *setup = top->setup;
	const struct table table = { &top->machine, &setup->choice, !setup->engine.cpu_only, 0 };
	struct listing listing = listing_of(&top->groupings, &setup->choice);
	json_auto_t *opened =
		top->focus.account ? focus_report(&top->focus, &top->machine) : nullptr;

	if (setup->rows && listing.lines.count > setup->rows)
		listing.lines.count = setup->rows;
	if (setup->output == TOP_JSON) {
		json_auto_t *json = table_json(&table, &top->groupings.total, &listing);

		json_object_set(json, "open", opened ?: json_null());
		json_print_compact(stdout, json);
		putchar('\n');
	} else {
		print_text(top, &table, &listing, opened);
	}
	vec_free(&listing.lines);
	return fflush(stdout) || ferror(stdout) ? fail_errno("cannot write to standard output") : 0;
}

static int open_named_row(struct top *top, const char *name)
{
	enum grouping by = top->setup->choice.by;
	uint64_t pid = 0;

	if (*name == '/')
		by = BY_CGROUP;
	else if (parse_count(name, INT32_MAX, &pid) || !pid)
		return fail(EINVAL, "--open takes a PID, or a cgroup that begins with '/'");
	else if (by == BY_CGROUP)
		by = BY_PROCESS;
	vec_foreach(row, &top->groupings.by[by].list)
		if (pid ? row->pid == pid && row->alive : !strcmp(row->name, name))
			return focus_open(&top->focus, &top->machine, &top->groupings, by, row);
	if (pid)
		return fail(ESRCH, "there is no process %s", name);
	return fail(ESRCH, "no process is in the cgroup %s; 'bursar top --by cgroup' lists them",
		    name);
}

static void on_tick([[maybe_unused]] evutil_socket_t fd, [[maybe_unused]] short what, void *context)
{
	struct top *top = context;

	top->samples++;
	top->error = sample(top);
	if (!top->error && top->screen)
		screen_show_sample(top->screen);
	else if (!top->error)
		top->error = print(top);
	if (top->error || top->samples == top->setup->count)
		event_base_loopbreak(top->core->base);
	else
		timer_set_at(event_base_get_running_event(top->core->base),
			     top->machine.now + top->setup->interval_ns);
}

static void on_signal([[maybe_unused]] evutil_socket_t number, [[maybe_unused]] short what,
		      void *base)
{
	event_base_loopbreak(base);
}

static int loop(struct top *top)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct event_base *base = top->core->base;
	struct event *tick = must(evtimer_new(base, on_tick, top)), *stops[ARRAY_SIZE(signals)];
	uint64_t first = top->setup->interval_ns;

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		stops[i] = must(evsignal_new(base, signals[i], on_signal, base));
		event_add(stops[i], nullptr);
	}
	if (top->setup->output == TOP_SCREEN) {
		top->error = screen_open(&top->screen, top);
		first = first < FIRST_SCREEN_NS ? first : FIRST_SCREEN_NS;
	}
	timer_set_at(tick, top->machine.now + first);
	if (!top->error)
		event_base_dispatch(base);
	screen_close(top->screen);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		event_free(stops[i]);
	event_free(tick);
	return top->error;
}

int top_run(const struct top_setup *setup)
{
	struct top top = { .setup = setup };
	int error = core_open(&top.core, &setup->engine);

	if (error)
		return error;
	error = machine_open(&top.machine, top.core->engine) ?: sample(&top);
	if (!error && setup->open)
		error = open_named_row(&top, setup->open);
	if (!error)
		error = loop(&top);
	focus_close(&top.focus, &top.machine);
	groupings_free(&top.groupings);
	machine_close(&top.machine);
	core_close(top.core);
	return error;
}

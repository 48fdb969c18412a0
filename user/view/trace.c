/* The Trace Event format, which Perfetto and chrome://tracing open. Its times are microseconds. */
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "view/commands.h"
#include "view/phrases.h"
#include "view/timeline.h"
#include "view/views.h"

/* The format groups tracks by process, so each group poses as one. */
enum track_group {
	GROUP_TOTALS = 1,
	GROUP_SPANS,
	GROUP_PROCESSES,
};

struct track {
	enum track_group group;
	json_int_t id;
};

/* Takes `args`, and `duration`, which may be nullptr. */
static void add_event(FILE *out, const char *phase, const char *name, struct track track, double ns,
		      json_t *args, json_t *duration)
{
	json_auto_t *event = json_pack("{ss so si sI sf so so*}", "ph", phase, "name",
				       json_text(name), "pid", track.group, "tid", track.id, "ts",
				       ns / MICROSECOND, "args", args, "dur", duration);

	/* The name of the first group is the first event. */
	fputs(*phase == 'M' && track.group == GROUP_TOTALS && !track.id ? "\n" : ",\n", out);
	json_print_compact(out, event);
}

static void name_track(FILE *out, struct track track, const char *name)
{
	add_event(out, "M", track.id ? "thread_name" : "process_name", track, 0,
		  json_pack("{s:o}", "name", json_text(name)), nullptr);
}

static void add_slice(FILE *out, const char *name, struct track track, const json_t *row,
		      double length_ns)
{
	static const char *const shown[] = {
		"pid",	   "ppid", "verdict", "exit",	   "cpu_ns",
		"wait_ns", "fds",  "threads", "rss_bytes", "window_ns"
	};
	json_t *args = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
		if (field(row, shown[i]) && !json_is_null(field(row, shown[i])))
			json_object_set(args, shown[i], field(row, shown[i]));
	add_event(out, "X", name, track, number(row, "start_ns"), args,
		  json_real(fmax(length_ns, 0) / MICROSECOND));
}

static void add_counters(FILE *out, const json_t *report)
{
	const struct track track = { GROUP_TOTALS, 0 };

	for (const struct series *it = all_series; it < all_series + SERIES_COUNT; it++) {
		struct steps steps = steps_of(report, it);

		vec_foreach(step, &steps.list)
			add_event(out, "C", it->label, track, step->start_ns,
				  json_pack("{s:f}", "value", step->value), nullptr);
		vec_free(&steps.list);
	}
}

static json_int_t add_spans(FILE *out, const json_t *report, json_int_t first_id)
{
	struct placed_spans spans = place_spans(report);

	for (size_t lane = 0; lane < spans.lanes; lane++)
		name_track(out, (struct track){ GROUP_SPANS, first_id + lane }, "spans");
	vec_foreach(it, &spans.list) {
		json_auto_t *span = list_get(field(report, "spans"), it->index);

		add_slice(out, text_or(span, "name", "span"),
			  (struct track){ GROUP_SPANS, first_id + it->lane }, span, it->wall_ns);
	}
	vec_free(&spans.list);
	return first_id + spans.lanes;
}

static void add_processes(FILE *out, const json_t *report, json_int_t first_id)
{
	const json_t *process;
	size_t i;

	json_array_foreach(field(report, "processes"), i, process) {
		struct track track = { GROUP_PROCESSES, first_id + i };
		auto_free char *name = phrase_process(process),
			       *command = phrase_command(process, "?");

		if (!has_number(process, "pid"))
			continue;
		name_track(out, track, name);
		add_slice(out, command, track, process,
			  process_end_ns(report, process) - number(process, "start_ns"));
	}
}

void view_trace(FILE *out, const json_t *report)
{
	const struct track run = { GROUP_TOTALS, GROUP_PROCESSES + 1 };
	const json_t *budget = field(report, "budget");
	auto_free char *verdict = phrase_verdict(report);

	fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", out);
	name_track(out, (struct track){ GROUP_TOTALS, 0 }, text_or(report, "name", "bursar"));
	name_track(out, (struct track){ GROUP_SPANS, 0 }, "spans");
	name_track(out, (struct track){ GROUP_PROCESSES, 0 }, "processes");
	name_track(out, run, "verdict");
	add_slice(out, verdict, run, nullptr, number(report, "wall_ns"));
	if (text_or(budget, "exceeded", nullptr) && has_number(budget, "at_ns"))
		add_event(out, "i", "over budget", run, number(budget, "at_ns"), json_object(),
			  nullptr);
	add_counters(out, report);
	add_processes(out, report, add_spans(out, report, run.id + 1));
	fputs("\n]}\n", out);
}

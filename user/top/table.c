#include "top/table.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/counters.h"
#include "view/causes.h"
#include "view/fields.h"
#include "view/figures.h"
#include "view/phrases.h"

#define NAME_WIDTH 18 /* before the cgroup */
#define CGROUP_WIDTH_MIN 8
#define WIDE_SCREEN 110
#define INDENT_MAX 16
#define CAUSES_SHOWN 8

const struct column_style column_styles[COLUMN_COUNT] = {
	[COLUMN_PID] = { "pid", "PID", 7, 0 },
	[COLUMN_CPU] = { "cpu", "CPU%", 6, 0 },
	[COLUMN_WAIT] = { "wait", "WAIT%", 6, 0 },
	[COLUMN_FDS] = { "fds", "FDS", 6, 44 },
	[COLUMN_FD_GROWTH] = { "fd-growth", "FDS/s", 6, 58 },
	[COLUMN_THREADS] = { "threads", "THR", 5, 50 },
	[COLUMN_THREAD_GROWTH] = { "thread-growth", "THR/s", 6, 66 },
	[COLUMN_RSS] = { "rss", "RSS", 9, 94 },
	[COLUMN_READ] = { "read", "READ/s", 9, 130 },
	[COLUMN_WRITE] = { "write", "WRITE/s", 9, 130 },
	[COLUMN_MAJOR_FAULTS] = { "faults", "MAJF/s", 6, 145 },
	[COLUMN_PAGING] = { "paging", "PAGE%", 6, 145 },
	[COLUMN_PROCS] = { "procs", "PROCS", 5, WIDE_SCREEN },
	[COLUMN_ENDED] = { "ended", "ENDED", 5, WIDE_SCREEN },
	[COLUMN_NAME] = { "name", "NAME", 0, 0 },
};

bool table_has(const struct table *table, enum column column)
{
	if ((column == COLUMN_FDS || column == COLUMN_FD_GROWTH) && !table->has_fds)
		return false;
	if (column == (table->choice->by == BY_CGROUP	 ? COLUMN_PID
		       : table->choice->by == BY_PROCESS ? COLUMN_PROCS
							 : COLUMN_COUNT))
		return false;
	return !table->width || table->width >= column_styles[column].shown_from ||
	       column == table->choice->sort;
}

static double percent(const struct table *table, double ns)
{
	return 100 * ns / (double)table->machine->interval_ns;
}

static double per_second(const struct table *table, double amount)
{
	return amount * SECOND / (double)table->machine->interval_ns;
}

/* Takes the text, and empties it unless it is wanted. */
static char *text_if(bool wanted, char *text)
{
	if (!wanted)
		*text = '\0';
	return text;
}

static char *cell(const struct table *table, const struct row *row, enum column column)
{
	double figure = row_figure(row, column);

	switch (column) {
	case COLUMN_CPU:
	case COLUMN_WAIT:
		figure = percent(table, figure);
		return format_string("%.*f", figure < 9999, figure);
	case COLUMN_FD_GROWTH:
	case COLUMN_THREAD_GROWTH:
		return text_if(figure != 0, format_string("%+.*f", fabs(figure) < 99, figure));
	case COLUMN_PAGING:
		return text_if(figure > 0, format_string("%.1f", percent(table, figure)));
	case COLUMN_MAJOR_FAULTS:
		return text_if(figure > 0, format_string("%.0f", ceil(per_second(table, figure))));
	case COLUMN_READ:
	case COLUMN_WRITE:
		figure = per_second(table, figure);
		[[fallthrough]];
	case COLUMN_RSS:
		return text_if(figure > 0, format_string("%s", say_size(figure).text));
	default:
		return text_if(figure > 0, format_string("%.0f", figure));
	}
}

/* Cgroups differ at their ends, so it is the beginning that makes way. */
static char *after(const struct table *table, const char *before, const char *cgroup)
{
	auto_free char *clean = text_clean(cgroup, strlen(cgroup));
	long room = table->width - table_label_at(table, COLUMN_NAME) - (long)strlen(before);
	long excess = (long)strlen(clean) - room;

	if (!table->width || excess <= 0)
		return format_string("%s%s", before, clean);
	if (room < CGROUP_WIDTH_MIN)
		return format_string("%s", *before ? before : clean);

	const char *tail = clean + excess + strlen("..");

	while ((*tail & 0xc0) == 0x80)
		tail++;
	return format_string("%s..%s", before, tail);
}

static char *name_cell(const struct table *table, const struct line *line)
{
	const struct row *row = line->row;

	if (table->choice->by == BY_CGROUP)
		return after(table, "", row->cgroup);

	int step = table->width && table->width < WIDE_SCREEN ? 1 : 2;
	int indent = step * (int)(line->depth < INDENT_MAX ? line->depth : INDENT_MAX);
	auto_free char *name = text_clean(row->name, strlen(row->name));
	auto_free char *whole = !row->pid && row->brief
					? format_string("%s (%u ended)", name, row->usage.ended)
					: format_string("%s%s", name, row->alive ? "" : " (ended)");

	if (table->choice->by == BY_TREE || !strcmp(row->cgroup, "/"))
		return format_string("%*s%s", indent, "", whole);

	auto_free char *padded = format_string("%-*s ", NAME_WIDTH, whole);

	return after(table, padded, row->cgroup);
}

/* For no line, the labels. */
static char *join_cells(const struct table *table, const struct line *line)
{
	char *text = must(strdup(""));

	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		if (!table_has(table, column))
			continue;

		auto_free char *before = text;
		auto_free char *content = !line ? must(strdup(column_styles[column].label))
					  : column == COLUMN_NAME ? name_cell(table, line)
								  : cell(table, line->row, column);

		text = column == COLUMN_NAME ? format_string("%s %s", before, content)
					     : format_string("%s%*s ", before,
							     column_styles[column].width, content);
	}
	return text;
}

char *table_heading(const struct table *table)
{
	return join_cells(table, nullptr);
}

char *table_line(const struct table *table, const struct line *line)
{
	return join_cells(table, line);
}

int table_label_at(const struct table *table, enum column column)
{
	const struct column_style *style = &column_styles[column];
	int at = column == COLUMN_NAME ? 1 : style->width - (int)strlen(style->label);

	for (enum column left = 0; left < column; left++)
		at += table_has(table, left) ? column_styles[left].width + 1 : 0;
	return at;
}

char *table_summary(const struct table *table, const struct usage *total)
{
	auto_free char *fds = text_if(
		table->has_fds, format_string(", %s", say_many((double)total->fds, "fd").text));
	auto_free char *lost =
		text_if(table->machine->lost,
			format_string("%s LOST  ", say_count((double)table->machine->lost).text));

	return format_string(
		"%sCPU %.0f%% of %ld%%, wait %.0f%%  |  %s, %s%s  |  %s ended", lost,
		percent(table, (double)total->cpu_ns), 100 * sysconf(_SC_NPROCESSORS_ONLN),
		percent(table, (double)total->wait_ns), say_many(total->procs, "proc").text,
		say_many((double)total->threads, "thread").text, fds, say_count(total->ended).text);
}

static json_t *integer_if(bool known, int64_t value)
{
	return known ? json_integer(value) : json_null();
}

static json_t *usage_json(const struct table *table, const struct usage *usage)
{
	return must(json_pack(
		"{sI sI so sI sI sI sI so}", "cpu_ns", (json_int_t)usage->cpu_ns, "wait_ns",
		(json_int_t)usage->wait_ns, "fds", integer_if(table->has_fds, usage->fds),
		"threads", (json_int_t)usage->threads, "rss_bytes", (json_int_t)usage->rss_bytes,
		"procs", (json_int_t)usage->procs, "ended", (json_int_t)usage->ended, "counters",
		counters_json(&usage->counters, table->machine->counted)));
}

static json_t *rate_json(double rate)
{
	return json_real(round(rate * 1000) / 1000);
}

static json_t *line_json(const struct table *table, const struct line *line)
{
	const struct row *row = line->row;
	json_t *json = must(json_pack("{so so so si}", "pid", integer_if(row->pid, row->pid),
				      "name", json_text(row->name), "cgroup",
				      json_text(row->cgroup), "depth", (int)line->depth));

	json_object_update_new(json, usage_json(table, &row->usage));
	json_object_set_new(json, "fds_per_s",
			    table->has_fds ? rate_json(row->rates.fds) : json_null());
	json_object_set_new(json, "threads_per_s", rate_json(row->rates.threads));
	return json;
}

json_t *table_json(const struct table *table, const struct usage *total,
		   const struct listing *listing)
{
	json_t *rows = json_array();

	vec_foreach(line, &listing->lines)
		json_array_append_new(rows, line_json(table, line));
	return must(json_pack(
		"{sI sI ss sI so so}", "unix_ns", (json_int_t)clock_ns(CLOCK_REALTIME),
		"interval_ns", (json_int_t)table->machine->interval_ns, "by",
		grouping_names[table->choice->by], "lost", (json_int_t)table->machine->lost,
		"total", usage_json(table, total), "rows", rows));
}

static void add_line(json_t *lines, char *text)
{
	json_array_append_new(lines, json_text(text));
	free(text);
}

json_t *table_explain(const json_t *report)
{
	auto_causes struct causes causes = causes_of(report);
	json_auto_t *totals = phrase_totals(report);
	double worst = number(field(report, "starvation"), "worst_ns");
	json_t *lines = json_array();

	add_line(lines, format_string("Who starves %s%s", text_or(report, "name", "?"),
				      number(report, "members") > 0 ? "" : " (ended)"));
	add_line(lines, format_string("  %s", text_or(totals, "wall", "")));
	if (!causes.list.count) {
		add_line(lines, format_string("  It has not waited for a CPU."));
		return lines;
	}
	add_line(lines,
		 format_string("  Its threads waited %s in all, at worst %s at once. That went to:",
			       say_duration(causes.ns).text, say_duration(worst).text));
	for (size_t i = 0; i < causes.list.count && cause_is_told(&causes, i, CAUSES_SHOWN); i++) {
		const struct cause *cause = &causes.list.items[i];
		auto_free char *many = text_if(cause->processes > 1,
					       format_string(" (%zu processes)", cause->processes));

		add_line(lines, format_string("  %5s %9s  %s%s",
					      say_percent(share(cause->ns, causes.ns)).text,
					      say_duration(cause->ns).text, cause->name, many));
	}
	return lines;
}

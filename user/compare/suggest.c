#include "compare/suggest.h"

#include <math.h>

#include "base/error.h"
#include "base/memory.h"
#include "compare/runs.h"
#include "view/fields.h"
#include "view/figures.h"

#define SECONDS 1e9
#define MIB 0x1p20

/* Limits on wall time are left out: a busy runner would trip them. */
static const struct suggested {
	enum budget budget;
	enum measure_unit unit;
	const char *key, *path;
	double spare; /* the least room above what was used, which a factor gives too little of */
} rows[] = {
	{ BUDGET_CPU, IN_NANOSECONDS, "cpu", "cpu_ns", SECONDS },
	{ BUDGET_STALL, IN_NANOSECONDS, "stall", "longest_stall_ns", 10 * SECONDS },
	{ BUDGET_BLOCKED, IN_NANOSECONDS, "blocked", "wall_split.blocked_ns", 10 * SECONDS },
	{ BUDGET_RSS, IN_BYTES, "max-rss", "rss.peak_bytes", 64 * MIB },
	{ BUDGET_WRITE, IN_BYTES, "max-write", "counters.storage_written_bytes", 256 * MIB },
	{ BUDGET_FDS, IN_ITEMS, "max-fds", "fds.peak", 64 },
	{ BUDGET_THREADS, IN_ITEMS, "max-threads", "threads.peak", 16 },
	{ BUDGET_PROCS, IN_ITEMS, "max-procs", "procs.peak", 8 },
};

#define for_each_row(row) \
	for (const struct suggested *row = rows; row < rows + ARRAY_SIZE(rows); row++)

/* --max-rss also counts files in memory, which no report of a good run shows. They are in this. */
static double written_elsewhere(const json_t *report)
{
	const json_t *counters = field(report, "counters");

	return fmax(number(counters, "written_bytes") - number(counters, "storage_written_bytes"),
		    0);
}

void suggestion_add(struct suggestion *suggestion, const json_t *report)
{
	if (!has_number(report, "cpu_ns") || report_is_cut_short(report) ||
	    text_is(report, "verdict", "incomplete")) {
		suggestion->left_out++;
		return;
	}
	suggestion->runs++;
	suggestion->failed += number(report, "command_exit") > 0;
	suggestion->cpus_most = fmax(suggestion->cpus_most, number(field(report, "host"), "cpus"));
	for_each_row(row)
	{
		double used = number_at(report, row->path);

		/* A run multiplies the limit by its own scale. */
		if (row->budget == BUDGET_CPU)
			used /= fmax(number(field(report, "budget"), "scale"), 1);
		if (row->budget == BUDGET_RSS)
			used += written_elsewhere(report);
		suggestion->measured[row->budget] += !isnan(used);
		suggestion->most[row->budget] = fmax(suggestion->most[row->budget], used);
	}
}

static double unit_of(const struct suggested *row)
{
	return row->unit == IN_NANOSECONDS ? SECONDS : row->unit == IN_BYTES ? MIB : 1;
}

/* Up to a whole number with at most two significant digits. */
static double round_up(double amount)
{
	double step = 1;

	while (amount > 100 * step)
		step *= 10;
	return ceil(amount / step) * step;
}

static bool all_measured(const struct suggestion *suggestion, enum budget budget)
{
	return suggestion->runs && suggestion->measured[budget] == suggestion->runs;
}

/* `blocked` stands in where reports do not have their longest stall. */
static bool is_needless(const struct suggestion *suggestion, enum budget budget)
{
	return budget == BUDGET_BLOCKED && all_measured(suggestion, BUDGET_STALL);
}

double suggestion_limit(const struct suggestion *suggestion, enum budget budget)
{
	double used = suggestion->most[budget];

	for_each_row(row)
	{
		double unit = unit_of(row), most = row->unit == IN_ITEMS ? INT32_MAX : 0x1p61;
		double wanted = fmax(used * suggestion->headroom, used + row->spare);

		if (row->budget == budget && all_measured(suggestion, budget) &&
		    !is_needless(suggestion, budget))
			return fmin(round_up(wanted / unit), floor(most / unit)) * unit;
	}
	return 0;
}

static void print_row(FILE *out, const struct suggestion *suggestion, const struct suggested *row)
{
	const char *suffix = row->unit == IN_NANOSECONDS ? "s" : row->unit == IN_BYTES ? "M" : "";
	double limit = suggestion_limit(suggestion, row->budget);
	double used = suggestion->most[row->budget];
	const struct compared_measure measure = { .unit = row->unit };
	/* These very runs may be over it, so it is left to the reader to turn on. */
	bool in_doubt = row->budget == BUDGET_WRITE && limit > 0;
	auto_free char *setting = format_string("%s%s = %.0f%s", in_doubt ? "# " : "", row->key,
						limit / unit_of(row), suffix);

	if (in_doubt)
		fputs("# Try this first: it also counts space that is only reserved, which no "
		      "report shows.\n",
		      out);
	if (limit > 0)
		fprintf(out, "%-20s # used %s, which leaves %s\n", setting,
			measure_say(&measure, used).text, measure_say(&measure, limit - used).text);
	else if (!is_needless(suggestion, row->budget))
		fprintf(out, "# No %s: %zu of the reports did not measure it.\n", row->key,
			suggestion->runs - suggestion->measured[row->budget]);
}

int suggestion_print(FILE *out, const struct suggestion *suggestion)
{
	if (!suggestion->runs)
		return fail(ENODATA,
			    suggestion->left_out
				    ? "no report is of a job that ran to its end and was "
				      "measured whole"
				    : "no report was found; 'bursar run --json FILE' saves one");
	fprintf(out,
		"# From %s. Each budget is at least %g times the most that any of them used.\n",
		say_many((double)suggestion->runs, "run").text, suggestion->headroom);
	if (suggestion->cpus_most > 0)
		fprintf(out, "# They had up to %s; on more, a parallel job holds more at once.\n",
			say_many(suggestion->cpus_most, "CPU").text);
	if (suggestion->failed)
		fprintf(out,
			"# The command failed in %zu of them, and may have done only part of its "
			"work.\n",
			suggestion->failed);
	if (suggestion->left_out)
		fprintf(out, "# Left out: %s, not of a whole job.\n",
			say_many((double)suggestion->left_out, "report").text);
	fputs("[budgets]\n", out);
	for_each_row(row) print_row(out, suggestion, row);
	return 0;
}

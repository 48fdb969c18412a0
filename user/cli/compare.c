#include <string.h>

#include "base/error.h"
#include "cli/commands.h"
#include "compare/comparison.h"
#include "compare/views.h"
#include "config/flags.h"
#include "view/destination.h"
#include "view/outputs.h"
#include "view/walk.h"

static const char usage[] =
	"Usage: bursar compare BASE... --to NEW [options]\n\n"
	"Says which tests, commands and totals got heavier in CPU time, memory or counts.\n"
	"BASE and NEW are saved reports or folders of them. The noise is taken from the\n"
	"base runs, of which there must be three or more.\n"
	"Exits 123 if any got heavier, and 125 if there is too little to judge by.";

static const char examples[] = "  bursar compare main-reports/ --to report.json\n"
			       "  bursar compare main/ --to pr/ --markdown comment.md\n"
			       "  bursar compare main/ --to pr/ --measures cpu,memory";

static view_fn *const views[FORMAT_COUNT] = {
	[FORMAT_TEXT] = comparison_text,	 [FORMAT_JSON] = json_print,
	[FORMAT_JUNIT] = comparison_junit,	 [FORMAT_HTML] = comparison_html,
	[FORMAT_MARKDOWN] = comparison_markdown,
};

struct reading {
	struct runs runs;
	enum side side;
	struct columns spans;
	const struct outputs *outputs;
};

static int add_report(void *context, const json_t *report, const char *path)
{
	struct reading *reading = context;

	if (report && outputs_overwrite(reading->outputs, path))
		return fail(EINVAL, "'%s' is one of the reports; write to another file", path);
	runs_add(&reading->runs, reading->side, report, &reading->spans);
	return 0;
}

/* The new runs come first: one that lies among the base runs is not also a base run. */
static int read_runs(struct reading *reading, char *const *bases, char *new)
{
	auto_walk struct report_walk walk = { add_report, reading, .spans = &reading->spans };
	int error = report_walk_more(&walk, (char *[]){ new, nullptr });

	reading->side = SIDE_BASE;
	return error ?: report_walk_more(&walk, bases);
}

/* The summary makes way when another view goes to standard output. */
static int put_summary(const struct outputs *outputs, const json_t *comparison)
{
	auto_destination struct destination *out = nullptr;
	int error = destination_open(&out, "-");

	if (!error && !outputs_collide(outputs, out))
		return destination_write_view(out, comparison_text, comparison);
	write_to_stderr(comparison_text, comparison);
	return error;
}

static int compare(char *const *bases, char *new, struct comparison_setup setup,
		   struct outputs *outputs, bool with_summary)
{
	struct reading reading = { .side = SIDE_NEW,
				   .spans = runs_span_columns(),
				   .outputs = outputs };
	int status = read_runs(&reading, bases, new);

	if (!status) {
		struct comparison comparison = compare_runs(&reading.runs, setup);
		json_auto_t *json = comparison_json(&comparison);

		status = outputs_write_files(outputs, views, json);
		if (!status && with_summary)
			status = put_summary(outputs, json);
		status = status ?: comparison_status(&comparison);
		comparison_free(&comparison);
	}
	runs_free(&reading.runs);
	return status;
}

static int refuse_measure(const char *name)
{
	auto_free char *names = nullptr;
	FILE *out = open_text(&names);

	for (size_t i = 0; i < MEASURE_COUNT; i++)
		fprintf(out, "%s%s", i ? ", " : "", measures[i].name);
	fclose(out);
	return fail(EINVAL, "--measures: there is no measure '%.40s'; choose from %s", name, names);
}

static int parse_measures(char *list, unsigned *chosen)
{
	char *rest;

	for (char *name = strtok_r(list, ", ", &rest); name;
	     name = strtok_r(nullptr, ", ", &rest)) {
		if (!measure_named(name))
			return refuse_measure(name);
		*chosen |= 1U << (measure_named(name) - measures);
	}
	return *chosen ? 0 : refuse_measure("");
}

int command_compare(int argc, char **argv)
{
	struct options options = { .quiet = true };
	char *new = nullptr, *names = nullptr, *same_runner = nullptr, **output = options.output;
	const struct flag flags[] = {
		{ "to", "PATH", "the new run's report, or a folder of them", &new },
		{ "measures", "LIST", "only these can fail it, such as cpu,memory,procs", &names },
		{ "same-runner", nullptr, "do not discount a run that is slower throughout",
		  &same_runner },
		{ "text", "OUT", "write the summary there, not to standard output",
		  &output[FORMAT_TEXT] },
		{ "json", "OUT", "also write JSON", &output[FORMAT_JSON] },
		{ "junit", "OUT", "also write JUnit XML", &output[FORMAT_JUNIT] },
		{ "html", "OUT", "also write one self-contained page", &output[FORMAT_HTML] },
		{ "markdown", "OUT", "also write Markdown, for a pull request",
		  &output[FORMAT_MARKDOWN] },
		{},
	};
	int first = flags_parse(flags, argc, argv, usage, examples);
	struct comparison_setup setup = { .same_runner = same_runner };
	struct outputs *outputs = nullptr;

	if (first <= FLAGS_HELP_SHOWN)
		return first;
	if (first == argc || !new)
		return fail(EINVAL, "name the base reports and the new one, as in "
				    "'bursar compare main-reports/ --to report.json'");

	int status = names ? parse_measures(names, &setup.failing) : 0;

	status = status ?: outputs_open(&outputs, &options);
	status = status ?: compare(argv + first, new, setup, outputs, !output[FORMAT_TEXT]);
	outputs_free(outputs);
	return status;
}

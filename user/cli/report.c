#include "base/error.h"
#include "cli/commands.h"
#include "config/flags.h"
#include "view/assets.h"
#include "view/load.h"
#include "view/outputs.h"

static const char usage[] =
	"Usage: bursar report FILE [--FORMAT OUT]...\n\n"
	"Renders a report that --json saved. Without options it prints the summary.\n"
	"FILE and OUT may be '-', for standard input and output.";

static const char examples[] = "  bursar report run.json\n"
			       "  bursar report run.json --html run.html --junit run.xml\n"
			       "  bursar report run.json --markdown -";

static int render(const char *path, struct options *options)
{
	auto_saved struct saved_report report = {};
	struct outputs *outputs = nullptr;
	bool chosen = false;

	for (enum format format = 0; format < FORMAT_COUNT; format++)
		chosen |= options->output[format] != nullptr;
	if (!chosen)
		options->output[FORMAT_TEXT] = "-";

	int error = report_load(path, &report);

	if (!error)
		error = outputs_open(&outputs, options);
	if (!error && outputs_overwrite(outputs, path))
		error = fail(EINVAL, "'%s' is the report itself; write to another file", path);
	if (!error)
		error = outputs_write(outputs, report.json);
	outputs_free(outputs);
	return error;
}

int command_report(int argc, char **argv)
{
	struct options options = { .quiet = true };
	char *schema = nullptr, *heaviest = nullptr, **output = options.output;
	const struct flag flags[] = {
		{ "text", "OUT", "the summary", &output[FORMAT_TEXT] },
		{ "json", "OUT", "the report itself", &output[FORMAT_JSON] },
		{ "junit", "OUT", "JUnit XML, a test case for each span", &output[FORMAT_JUNIT] },
		{ "html", "OUT", "one self-contained page", &output[FORMAT_HTML] },
		{ "markdown", "OUT", "the summary as Markdown", &output[FORMAT_MARKDOWN] },
		{ "trace", "OUT", "a trace that Perfetto opens", &output[FORMAT_TRACE] },
		{ "heaviest", "N", "list the N heaviest spans by time, memory and counts",
		  &heaviest },
		{ "schema", nullptr, "print the JSON Schema of reports instead", &schema },
		{},
	};
	int first = flags_parse(flags, argc, argv, usage, examples);

	if (first <= FLAGS_HELP_SHOWN)
		return first;
	if (schema && argc > 2)
		return fail(EINVAL, "--schema goes alone");
	if (schema)
		return fputs(report_schema, stdout) < 0 ? fail_errno("cannot write the schema") : 0;
	if (argc - first != 1)
		return fail(EINVAL, "name one saved report, as in 'bursar report run.json'");
	if (heaviest && options_set(&options, FOR_RUN, "heaviest", heaviest))
		return -EINVAL;
	return render(argv[first], &options);
}

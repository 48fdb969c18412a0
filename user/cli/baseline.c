#include "leaks/baseline.h"

#include "base/error.h"
#include "base/units.h"
#include "cli/commands.h"
#include "view/destination.h"

static const char usage[] =
	"Usage: bursar baseline --pid N --json FILE [options]\n\n"
	"Records the fds, threads, descendants and shared mappings of a running process,\n"
	"for 'bursar check'. It needs no root for a process of your own.";

static const char examples[] =
	"  bursar baseline --pid 1234 --json before.json\n"
	"  bursar baseline --pid 1234 --json before.json --resident memfd:cache:1M\n";

static void summarize(FILE *out, const json_t *baseline)
{
	const json_t *gate;
	size_t i;

	fprintf(out, "bursar: baseline of pid %lld (%s):",
		json_integer_value(json_object_get(baseline, "pid")),
		json_string_value(json_object_get(baseline, "comm")));
	for (enum resource_kind kind = 0; kind < HELD_KINDS; kind++)
		fprintf(out, "%s %s %zu", kind ? "," : "", resource_classes[kind].plural,
			json_array_size(json_object_get(baseline, resource_classes[kind].plural)));
	fputc('\n', out);
	json_array_foreach(json_object_get(baseline, "resident"), i, gate) {
		json_int_t mappings = json_integer_value(json_object_get(gate, "mappings"));

		fprintf(out, "  '%s': %s resident in %lld mapping%s, may grow by %s\n",
			json_string_value(json_object_get(gate, "text")),
			format_size(json_integer_value(json_object_get(gate, "bytes"))).text,
			mappings, mappings == 1 ? "" : "s",
			format_size(json_integer_value(json_object_get(gate, "tolerance"))).text);
	}
}

static int record(const struct options *options)
{
	json_auto_t *baseline = nullptr;

	if (!options->pid || !options->output[FORMAT_JSON])
		return fail(EINVAL, "name the process and the file, as in "
				    "'bursar baseline --pid 1234 --json before.json'");

	int error = baseline_take(options->pid, &options->resident, &baseline)
			    ?: save_json(options->output[FORMAT_JSON], baseline);

	if (!error && !options->quiet)
		write_to_stderr(summarize, baseline);
	return error;
}

int command_baseline(int argc, char **argv)
{
	struct options options;

	options_init(&options, FOR_BASELINE);

	int result = options_parse(&options, FOR_BASELINE, argc, argv, usage, examples);

	if (result > OPTIONS_HELP_SHOWN)
		result = result == argc
				 ? record(&options)
				 : fail(EINVAL, "'baseline' takes only options, but got '%s'",
					argv[result]);
	options_free(&options);
	return result;
}

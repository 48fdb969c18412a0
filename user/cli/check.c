#include "leaks/check.h"

#include "base/error.h"
#include "cli/commands.h"
#include "view/load.h"
#include "view/outputs.h"

static const char usage[] =
	"Usage: bursar check FILE [options]\n\n"
	"Lets a process settle, and lists what it holds that 'bursar baseline' did not record\n"
	"in FILE. Exits with 123 for a leak, and 125 if it could not compare.";

static const char examples[] =
	"  bursar check before.json\n"
	"  bursar check before.json --settle 5s --ignore 'path=*.log' --json leaks.json\n";

static int check(const char *path, const struct options *options)
{
	json_auto_t *document = nullptr;
	auto_report struct report *report = nullptr;
	__attribute__((cleanup(baseline_free))) struct baseline baseline = {};
	struct outputs *outputs = nullptr;
	int error = document_load(path, &document) ?: baseline_read(&baseline, document, path);

	if (!error)
		error = outputs_open(&outputs, options);
	if (!error && outputs_overwrite(outputs, path))
		error = fail(EINVAL, "'%s' is the baseline itself; write to another file", path);

	int status = error ?: check_baseline(&baseline, options, &report) ?: outputs_report(outputs, report);

	outputs_free(outputs);
	return status;
}

int command_check(int argc, char **argv)
{
	struct options options;

	options_init(&options, FOR_CHECK);

	int result = options_parse(&options, FOR_CHECK, argc, argv, usage, examples);

	if (result > OPTIONS_HELP_SHOWN)
		result = argc - result == 1
				 ? check(argv[result], &options)
				 : fail(EINVAL,
					"name one baseline, as in 'bursar check before.json'");
	options_free(&options);
	return result;
}

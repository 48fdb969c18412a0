#include "view/census.h"

#include "base/error.h"
#include "base/units.h"
#include "cli/commands.h"
#include "config/flags.h"

static const char usage[] =
	"Usage: bursar census [--slowdown X] [--json OUT] REPORT_OR_DIR...\n\n"
	"Lists each span that declared a wall-clock window as safe, handled (it would break\n"
	"the window, but retries) or exposed, on a runner that is X times slower.\n"
	"Exits 123 if any is exposed, and 125 if there is nothing to judge.";

static const char examples[] = "  bursar census reports/\n"
			       "  bursar census --slowdown 4 --json census.json unit.json e2e.json";

/* The table makes way when the JSON goes to standard output. */
static int publish(const json_t *census, struct destination *json)
{
	auto_destination struct destination *table = nullptr;
	int error = json ? destination_write_view(json, json_print, census) : 0;

	if (!error)
		error = destination_open(&table, "-");
	if (error)
		return error;
	if (!json || !destinations_collide(json, table))
		return destination_write_view(table, view_census, census);
	write_to_stderr(view_census, census);
	return 0;
}

static int take_census(char *const *paths, double slowdown, const char *json_path)
{
	auto_destination struct destination *json = nullptr;
	json_auto_t *census = census_new(slowdown);
	int error = json_path ? destination_open(&json, json_path) : 0;

	if (!error)
		error = census_read(census, paths, json);
	if (error)
		return error;
	census_sort(census);
	error = publish(census, json);
	return error ? error : census_status(census);
}

int command_census(int argc, char **argv)
{
	char *factor = nullptr, *json_path = nullptr;
	const struct flag flags[] = {
		{ "slowdown", "X", "each thread gets 1/X of a CPU (default 10)", &factor },
		{ "json", "OUT", "also write the census as JSON", &json_path },
		{},
	};
	double slowdown = CENSUS_DEFAULT_SLOWDOWN;
	int first = flags_parse(flags, argc, argv, usage, examples);

	if (first <= FLAGS_HELP_SHOWN)
		return first;
	if (factor && parse_factor(factor, &slowdown))
		return fail(EINVAL, "--slowdown: %s", failure());
	if (slowdown < 1)
		return fail(EINVAL, "--slowdown is at least 1, which is an idle runner");
	if (first == argc)
		return fail(
			EINVAL,
			"name saved reports or folders of them, as in 'bursar census reports/'");
	return take_census(argv + first, slowdown, json_path);
}

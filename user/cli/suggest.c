#include "compare/suggest.h"

#include "base/error.h"
#include "base/units.h"
#include "cli/commands.h"
#include "config/flags.h"
#include "view/walk.h"

static const char usage[] =
	"Usage: bursar suggest [--headroom X] REPORT_OR_DIR...\n\n"
	"Prints a policy file with budgets that those runs pass, and says how much room\n"
	"each leaves. None of them counts the time that a job waits for a CPU.";

static const char examples[] = "  bursar suggest reports/ >bursar.ini\n"
			       "  bursar run --sudo --config bursar.ini -- make check";

static int add_report(void *suggestion, const json_t *report, const char *)
{
	if (report)
		suggestion_add(suggestion, report);
	return 0;
}

int command_suggest(int argc, char **argv)
{
	char *factor = nullptr;
	const struct flag flags[] = {
		{ "headroom", "X", "allow X times the most that a run used (default 2)", &factor },
		{},
	};
	struct suggestion suggestion = { .headroom = SUGGEST_DEFAULT_HEADROOM };
	int first = flags_parse(flags, argc, argv, usage, examples);

	if (first <= FLAGS_HELP_SHOWN)
		return first;
	if (factor && parse_factor(factor, &suggestion.headroom))
		return fail(EINVAL, "--headroom: %s", failure());
	if (suggestion.headroom < 1)
		return fail(EINVAL, "--headroom is a factor of at least 1, such as 1.5");
	if (first == argc)
		return fail(
			EINVAL,
			"name saved reports or folders of them, as in 'bursar suggest reports/'");

	/* With no columns, the spans are passed over. */
	auto_walk struct report_walk walk = { add_report, &suggestion,
					      .spans = &(struct columns){} };

	return report_walk_more(&walk, argv + first) ?: suggestion_print(stdout, &suggestion);
}

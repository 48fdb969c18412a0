#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "cli/commands.h"
#include "config/flags.h"
#include "soak/soak.h"
#include "view/outputs.h"

#define DEFAULT_TIMEOUT (60 * SECOND)

static const char usage[] =
	"Usage: bursar soak [options] -- WORKER [ARG...]\n"
	"       bursar soak [options] --pid N\n\n"
	"For each scenario: warms the worker up, takes a baseline, repeats the scenario, and\n"
	"fails if memory, fds, threads or a gauge grow steadily. With no scenario, WORKER runs\n"
	"its own loops through libbursar. It needs no privileges. As root, it also names the\n"
	"lines whose allocations stay.";

static const char examples[] =
	"  bursar soak --ready 'redis-cli ping' --scenario get='redis-cli get a' -- redis-server\n"
	"  bursar soak --iterations 20000 --send parse --send render -- ./worker\n";

static const struct flag flags[] = {
	{ "scenario", "NAME=CMD", "one iteration runs this shell command", nullptr },
	{ "send", "NAME[=LINE]", "one iteration writes a line to the worker and reads one",
	  nullptr },
	{ "only", "NAME", "run just this scenario", nullptr },
	{ "iterations", "N", "after the warm-up (default: 1000)", nullptr },
	{ "warmup", "N", "(default: a tenth of the iterations)", nullptr },
	{ "gauge", "NAME=CMD", "also follow the integer that this shell command prints", nullptr },
	{ "tolerance", "NAME=N", "growth to allow in rss (64K), fds, threads or a gauge", nullptr },
	{ "ready", "CMD", "first wait until this shell command succeeds", nullptr },
	{ "timeout", "DUR", "for --ready, and for one iteration (default: 60s)", nullptr },
	{ "pid", "N", "a worker that already runs; it is never signalled", nullptr },
	{ "no-probes", nullptr, "do not look for the lines behind a growth of memory", nullptr },
	{ "json", "FILE", "write the result as JSON", nullptr },
	{ "junit", "FILE", "write JUnit XML", nullptr },
	{ "html", "FILE", "write one self-contained page", nullptr },
	{ "markdown", "FILE", "write Markdown", nullptr },
	{ "quiet", nullptr, "leave out the progress bar and the summary", nullptr },
	{},
};

static bool has_name(const struct named_list *list, const char *name)
{
	vec_foreach(named, &list->list)
		if (!strcmp(named->name, name))
			return true;
	return false;
}

static int add_named(struct named_list *list, const char *option, const char *text, bool is_line)
{
	const char *equals = strchr(text, '=');
	auto_free char *name = must(strndup(text, strcspn(text, "=")));

	if (!*name || (!is_line && (!equals || !equals[1])))
		return fail(EINVAL, "--%s should read NAME=%s", option,
			    is_line ? "LINE" : "COMMAND");
	if (is_line && strchr(text, '\n'))
		return fail(EINVAL, "--%s takes one line", option);
	if (has_name(list, name))
		return fail(EINVAL, "--%s: the name '%s' is given twice", option, name);
	*vec_push(&list->list) = (struct named){ take(name), equals ? equals + 1 : text, is_line };
	return 0;
}

static int set(struct soak *soak, struct options *options, const char *name, const char *value)
{
	if (!strcmp(name, "scenario") || !strcmp(name, "send"))
		return add_named(&soak->scenarios, name, value, !strcmp(name, "send"));
	if (!strcmp(name, "gauge"))
		return add_named(&soak->gauges, name, value, false);
	if (!strcmp(name, "iterations") || !strcmp(name, "warmup") || !strcmp(name, "tolerance"))
		return soak_plan_set(&soak->plan, name, value);
	if (!strcmp(name, "only"))
		soak->only = value;
	else if (!strcmp(name, "no-probes"))
		soak->no_probes = true;
	else if (!strcmp(name, "ready"))
		soak->ready = value;
	else if (strcmp(name, "timeout") != 0)
		return options_set(options, FOR_ATTACH, name, value);
	else if (parse_duration(value, &soak->timeout_ns))
		return fail(EINVAL, "--timeout: %s", failure());
	return soak->timeout_ns ? 0 : fail(EINVAL, "--timeout must be above zero");
}

static int check(const struct soak *soak)
{
	bool driven = soak->scenarios.list.count;

	if (!soak->pid == !*soak->command)
		return fail(EINVAL, "give either a worker to start, after --, or --pid");
	if (!driven && (soak->pid || soak->ready || soak->gauges.list.count))
		return fail(EINVAL, "--pid, --ready and --gauge need a --scenario or a --send");
	if (driven && soak->only && !has_name(&soak->scenarios, soak->only))
		return fail(EINVAL, "--only: there is no scenario '%s'", soak->only);
	vec_foreach(scenario, &soak->scenarios.list)
		if (scenario->is_line && soak->pid)
			return fail(EINVAL, "--send needs a worker that bursar starts, not --pid");
	return 0;
}

/* Returns as flags_read() does. */
static int parse(struct soak *soak, struct options *options, int argc, char **argv)
{
	const struct syntax syntax = { flags, usage, examples, .takes_command = true };
	struct arguments arguments = {};
	int first = flags_read(&syntax, argc, argv, &arguments);

	vec_foreach(given, &arguments.list)
		if (first > 0)
			first = set(soak, options, given->flag->name, given->value) ?: first;
	vec_free(&arguments.list);
	if (first <= FLAGS_HELP_SHOWN)
		return first;
	soak->command = argv + first;
	soak->pid = options->pid;
	soak->quiet = options->quiet;
	return check(soak) ?: first;
}

static int run(const struct soak *soak, const struct options *options)
{
	auto_report struct report *report = nullptr;
	struct outputs *outputs;
	int status = outputs_open(&outputs, options);

	if (status)
		return status;
	status = soak_run(soak, &report);
	if (report)
		status = outputs_report(outputs, report);
	outputs_free(outputs);
	return status;
}

static void free_named(struct named_list *list)
{
	vec_foreach(named, &list->list)
		free(named->name);
	vec_free(&list->list);
}

int command_soak(int argc, char **argv)
{
	struct soak soak = { .plan = soak_plan_default(), .timeout_ns = DEFAULT_TIMEOUT };
	struct options options;

	options_init(&options, FOR_ATTACH);

	int status = parse(&soak, &options, argc, argv);

	if (status > 0)
		status = run(&soak, &options);
	free_named(&soak.scenarios);
	free_named(&soak.gauges);
	options_free(&options);
	return status;
}

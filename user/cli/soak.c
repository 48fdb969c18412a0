#include <getopt.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "cli/commands.h"
#include "soak/soak.h"
#include "view/outputs.h"

#define DEFAULT_TIMEOUT (60 * SECOND)

static const char usage[] =
	"Usage: bursar soak [options] -- WORKER [ARG...]\n"
	"       bursar soak [options] --pid N\n\n"
	"For each scenario: warms the worker up, takes a baseline, repeats the scenario, and\n"
	"fails if memory, fds, threads or a gauge grow steadily. With no scenario, WORKER runs\n"
	"its own loops through libbursar. It needs no privileges.\n\n"
	"Options:\n"
	"  --scenario NAME=CMD   one iteration runs this shell command\n"
	"  --send NAME[=LINE]    one iteration writes a line to the worker and reads one back\n"
	"  --only NAME           run just this scenario\n"
	"  --iterations N        after the warm-up (default: 1000)\n"
	"  --warmup N            (default: a tenth of the iterations)\n"
	"  --gauge NAME=CMD      also follow the integer that this shell command prints\n"
	"  --tolerance NAME=N    growth to allow in rss (default: 64K), fds, threads or a gauge\n"
	"  --ready CMD           first wait until this shell command succeeds\n"
	"  --timeout DUR         for --ready, and for one iteration (default: 60s)\n"
	"  --pid N               a worker that already runs; it is never signalled\n"
	"  --json FILE, --junit FILE, --html FILE, --markdown FILE\n"
	"                        write the report\n"
	"  --quiet               leave out the progress bar and the summary\n"
	"  --help                show this text\n\n"
	"Examples:\n"
	"  bursar soak --ready 'redis-cli ping' --scenario get='redis-cli get a' -- redis-server\n"
	"  bursar soak --iterations 20000 --send parse --send render -- ./worker\n";

static const struct option table[] = {
	{ "scenario", required_argument, NULL, 's' },
	{ "send", required_argument, NULL, 'l' },
	{ "only", required_argument, NULL, 'o' },
	{ "iterations", required_argument, NULL, 'P' },
	{ "warmup", required_argument, NULL, 'P' },
	{ "tolerance", required_argument, NULL, 'P' },
	{ "gauge", required_argument, NULL, 'g' },
	{ "ready", required_argument, NULL, 'r' },
	{ "timeout", required_argument, NULL, 't' },
	{ "pid", required_argument, NULL, 'O' },
	{ "json", required_argument, NULL, 'O' },
	{ "junit", required_argument, NULL, 'O' },
	{ "html", required_argument, NULL, 'O' },
	{ "markdown", required_argument, NULL, 'O' },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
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

static int set(struct soak *soak, struct options *options, int letter, const char *name)
{
	switch (letter) {
	case 's':
	case 'l':
		return add_named(&soak->scenarios, name, optarg, letter == 'l');
	case 'g':
		return add_named(&soak->gauges, name, optarg, false);
	case 'o':
		soak->only = optarg;
		return 0;
	case 'r':
		soak->ready = optarg;
		return 0;
	case 't':
		if (parse_duration(optarg, &soak->timeout_ns))
			return fail(EINVAL, "--timeout: %s", failure());
		return soak->timeout_ns ? 0 : fail(EINVAL, "--timeout must be above zero");
	case 'P':
		return soak_plan_set(&soak->plan, name, optarg);
	default:
		return options_set(options, FOR_ATTACH, letter == 'q' ? "quiet" : name, optarg);
	}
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

/* Returns 1 after --help. */
static int parse(struct soak *soak, struct options *options, int argc, char **argv)
{
	int letter, row = 0, error = 0;

	optind = 0;
	while (!error && (letter = getopt_long(argc, argv, "+:hq", table, &row)) != -1) {
		if (letter == 'h')
			return fputs(usage, stdout), 1;
		if (letter == ':')
			return fail(EINVAL, "%s needs a value", argv[optind - 1]);
		if (letter == '?')
			return fail(EINVAL,
				    "there is no option %.80s; 'bursar soak --help' lists them",
				    argv[optind - 1]);
		error = set(soak, options, letter, table[row].name);
	}
	soak->command = argv + optind;
	soak->pid = options->pid;
	soak->quiet = options->quiet;
	return error ?: check(soak);
}

static int run(const struct soak *soak, const struct options *options)
{
	auto_report struct report *report = NULL;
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

	if (status >= 0)
		status = status ? 0 : run(&soak, &options);
	free_named(&soak.scenarios);
	free_named(&soak.gauges);
	options_free(&options);
	return status;
}

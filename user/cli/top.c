#include "top/top.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "cli/commands.h"
#include "config/flags.h"

#define INTERVAL_MIN (10 * MILLISECOND)

static const char usage[] =
	"Usage: bursar top [options]\n\n"
	"Shows the whole machine, live: CPU, wait for a CPU, fds, threads and their growth,\n"
	"including processes that began and ended between two samples. It signals nothing.\n\n"
	"Keys: Tab regroups, < and > sort, / filters, Enter shows who starves a row, q quits.\n\n"
	"KEY is cpu, wait, fds, fd-growth, threads, thread-growth, rss, read, write, faults, "
	"paging,\n"
	"procs, ended, pid or name.";

static const char examples[] = "  sudo bursar top --by cgroup --sort wait\n"
			       "  sudo bursar top --batch --count 1 --sort fd-growth --rows 10\n"
			       "  sudo bursar top --format json --open 4242 --count 5";

struct words {
	char *by, *sort, *filter, *open, *interval, *count, *rows, *batch, *format, *track,
		*capacity;
};

/* Returns the place of `word` among choices such as "a|b", 0 for no word, or a negative errno. */
static int choose(const char *option, const char *word, const char *choices)
{
	const char *at = choices;

	for (int place = 0; word && *at; place++) {
		size_t length = strcspn(at, "|");

		if (strlen(word) == length && !strncasecmp(word, at, length))
			return place;
		at += length + (at[length] == '|');
	}
	return word ? fail(EINVAL, "--%s takes %s, not '%.80s'", option, choices, word) : 0;
}

static int read_sort(const char *word, enum column *sort)
{
	for (*sort = 0; *sort < COLUMN_COUNT; (*sort)++)
		if (!strcasecmp(word, column_styles[*sort].option))
			return 0;
	return fail(EINVAL, "there is no column '%.80s'; 'bursar top --help' lists them", word);
}

static int read_limit(const char *option, const char *word, uint64_t *limit)
{
	if (word && parse_count(word, INT32_MAX, limit))
		return fail(EINVAL, "--%s: %s", option, failure());
	return word && !*limit ? fail(EINVAL, "--%s is at least 1", option) : 0;
}

static int read_choices(const struct words *words, struct top_setup *setup)
{
	int by = choose("by", words->by, "process|tree|cgroup");
	int json = by < 0 ? by : choose("format", words->format, "text|json");
	bool batch =
		words->batch || words->format || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO);

	if (json < 0)
		return json;
	if (words->rows && !batch)
		return fail(EINVAL, "--rows needs --batch; the screen scrolls");
	setup->choice.by = by;
	setup->output = json ? TOP_JSON : batch ? TOP_TEXT : TOP_SCREEN;
	return read_sort(words->sort ?: "cpu", &setup->choice.sort);
}

/* These mean what they do for `attach`. */
static int read_engine(const struct words *words, struct engine_setup *engine)
{
	const char *const settings[][2] = {
		{ "track", words->track },
		{ "capacity", words->capacity },
		{ "fd-source", getenv("BURSAR_FD_SOURCE") },
	};
	struct options options;
	int error = 0;

	options_init(&options, FOR_ATTACH);
	for (size_t i = 0; !error && i < ARRAY_SIZE(settings); i++)
		if (settings[i][1] && *settings[i][1])
			error = options_set(&options, FOR_ATTACH, settings[i][0], settings[i][1]);
	*engine = (struct engine_setup){
		.cpu_only = options.cpu_only,
		.capacity = options.capacity,
		.fd_source = options.fd_source,
	};
	options_free(&options);
	return error;
}

static int read_setup(const struct words *words, struct top_setup *setup)
{
	struct choice *choice = &setup->choice;
	int error = read_choices(words, setup) ?: read_engine(words, &setup->engine) ?:
		    read_limit("count", words->count, &setup->count) ?:
		    read_limit("rows", words->rows, &setup->rows);

	if (error)
		return error;
	if (setup->engine.cpu_only &&
	    (choice->sort == COLUMN_FDS || choice->sort == COLUMN_FD_GROWTH))
		return fail(EINVAL, "--track cpu counts no fds to sort by");
	if (parse_duration(words->interval ?: "1s", &setup->interval_ns))
		return fail(EINVAL, "--interval: %s", failure());
	if (setup->interval_ns < INTERVAL_MIN)
		return fail(EINVAL, "--interval is at least 10ms");
	if (snprintf(choice->filter, sizeof(choice->filter), "%s", words->filter ?: "") >=
	    (int)sizeof(choice->filter))
		return fail(EINVAL, "--filter is at most %zu bytes", sizeof(choice->filter) - 1);
	setup->open = words->open;
	return 0;
}

int command_top(int argc, char **argv)
{
	struct words words = {};
	struct top_setup setup = {};
	const struct flag flags[] = {
		{ "by", "process|tree|cgroup", "what a row is", &words.by },
		{ "sort", "KEY", "the column to sort by (default: cpu)", &words.sort },
		{ "filter", "TEXT", "only rows with this in their name or cgroup, or this PID",
		  &words.filter },
		{ "open", "ROW", "show who starves this PID, or this /cgroup", &words.open },
		{ "interval", "DUR", "between samples (default: 1s)", &words.interval },
		{ "count", "N", "stop after this many samples", &words.count },
		{ "batch", nullptr, "print each sample; the default without a terminal",
		  &words.batch },
		{ "format", "text|json", "json: one object a line; implies --batch",
		  &words.format },
		{ "rows", "N", "print only the first rows of each sample", &words.rows },
		{ "track", "all|cpu", "cpu: no fds, and so no hook on syscalls", &words.track },
		{ "capacity", "N", "how many live threads can be followed", &words.capacity },
		{},
	};
	int first = flags_parse(flags, argc, argv, usage, examples);

	if (first <= FLAGS_HELP_SHOWN)
		return first;
	if (first < argc)
		return fail(EINVAL, "'top' takes only options, but got '%.80s'", argv[first]);
	return read_setup(&words, &setup) ?: top_run(&setup);
}

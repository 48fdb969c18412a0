/* One table of options serves the command line, --help, policy files and the socket. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"
#include "bpf/budget_types.h"
#include "judge/rules.h"

struct known;

enum leftovers {
	LEFTOVERS_DEFAULT,
	LEFTOVERS_KEEP,
	LEFTOVERS_KILL,
	LEFTOVERS_WAIT,
};

enum fd_source {
	FD_SOURCE_AUTO,
	FD_SOURCE_FENTRY,
	FD_SOURCE_SYSCALL,
};

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_JUNIT,
	FORMAT_HTML,
	FORMAT_MARKDOWN,
	FORMAT_TRACE,
	FORMAT_COUNT,
};

struct strings {
	VEC(char *) list;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by meaning; there are few */
struct options {
	uint64_t limit[BUDGET_COUNT]; /* nanoseconds, bytes or a count; 0 for no limit */
	bool report_only;	      /* --enforce report */
	double scale;		      /* 0 to detect it */
	uint64_t grace_ns;	      /* 0 to send KILL at once */
	int signal;		      /* what --grace sends first */

	unsigned leaks;	      /* enum leak_kind bits; 0 for no check */
	bool all_usual_leaks; /* --leaks was bare, and named no kinds */
	struct strings leaks_in;
	struct rules ignore;
	char *known_path; /* only options_parse() opens it: a server gets the text from its client
			   */
	struct known *known;
	uint64_t settle_ns;
	bool warn_of_leaks; /* --on-leak warn */

	enum leftovers leftovers;
	struct rules release;
	struct strings also_cgroups;
	bool cpu_only;	    /* --track cpu */
	bool all_arguments; /* --args full */
	enum fd_source fd_source;
	uint32_t capacity; /* live threads that one load can follow; 0 for the default */
	char *user;
	bool sudo;

	pid_t pid; /* attach */
	char *cgroup;
	uint64_t for_ns;
	bool spare_root;

	char *name; /* span */
	uint64_t window_ns;
	bool retries;

	struct strings resident; /* baseline: TEXT[:TOLERANCE] */

	char *output[FORMAT_COUNT]; /* report files */
	bool quiet;
	uint64_t heaviest; /* how many spans to list for each measure */

	uint64_t given; /* which rows of the table have been set */
};

/* Which command the options are for: it decides what is accepted, and some defaults. */
enum option_scope {
	FOR_RUN = 1 << 0,
	FOR_ATTACH = 1 << 1,
	FOR_SPAN = 1 << 2,
	FOR_CHECK = 1 << 3,
	FOR_BASELINE = 1 << 4,
};

#define OPTIONS_HELP_SHOWN 0

void options_init(struct options *options, enum option_scope scope);
void options_free(struct options *options);

/* Sets one option by its long name, without dashes. `value` is nullptr for a bare flag. */
int options_set(struct options *options, enum option_scope scope, const char *name,
		const char *value);

/*
 * The same for a policy file or a client of the socket. It takes budgets, rules and a span's own
 * options, and refuses all that would lend bursar's privileges: users, files, PIDs and cgroups.
 */
int options_set_untrusted(struct options *options, enum option_scope scope, const char *name,
			  const char *value);

/* After the last options_set(): fills in what options imply, and refuses contradictions. */
int options_finish(struct options *options, enum option_scope scope);

/*
 * For a span, after its last options_set(): adds the run's rules, and takes from the run what the
 * span has not set. `kinds` are the leaks that it checks unless one of them says otherwise.
 */
void options_inherit(struct options *span, const struct options *run, unsigned kinds);

struct setting {
	const char *name;
	char *value;
};

struct settings {
	VEC(struct setting) list;
};

/*
 * What options_set_untrusted() needs to rebuild these options from options_init(). So it leaves out
 * also_cgroups, fd_source, capacity, user, the target of an attach, and the outputs.
 */
struct settings options_export(const struct options *options, enum option_scope scope);
/* The rest of what the books of a run need: also_cgroups, fd_source and capacity. */
struct settings options_export_privileged(const struct options *options);
void settings_free(struct settings *settings);

/*
 * Reads the environment, --config and the command line, in rising precedence, and checks that the
 * result is consistent. argv[0] is the command's name. On --help it prints `usage`, the options and
 * `examples`, and returns OPTIONS_HELP_SHOWN. Otherwise it returns the index of the first operand,
 * or a negative errno. Options end at the first operand, except for `check`.
 */
int options_parse(struct options *options, enum option_scope scope, int argc, char **argv,
		  const char *usage, const char *examples);

/* A list such as "fds,procs". */
/* For checks that read only /proc: there `all` is without shm, and to name that is an error. */
int options_keep_held_kinds(struct options *options);
int parse_leak_kinds(const char *text, unsigned *kinds);

bool options_have_budget(const struct options *options);

static inline bool options_kill(const struct options *options)
{
	return options_have_budget(options) && !options->report_only;
}

/* Whether a budget could not hold if members were left running. */
static inline bool options_kill_leftovers(const struct options *options)
{
	const uint64_t *limit = options->limit;

	return !options->report_only &&
	       (limit[BUDGET_CPU] || limit[BUDGET_FDS] || limit[BUDGET_RSS] ||
		limit[BUDGET_THREADS] || limit[BUDGET_PROCS] || limit[BUDGET_WRITE]);
}

/* "cpu", "blocked", ... as in the report's budget.exceeded; nullptr for BUDGET_NONE. */
const char *budget_name(enum budget budget);

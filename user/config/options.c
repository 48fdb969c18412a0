#include "config/options.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "config/table.h"
#include "judge/known.h"

#define DEFAULT_SETTLE SECOND
#define DEFAULT_GRACE (5 * SECOND)

const char *budget_name(enum budget budget)
{
	static const char *const names[BUDGET_COUNT] = {
		[BUDGET_CPU] = "cpu",		[BUDGET_BLOCKED] = "blocked",
		[BUDGET_STALL] = "stall",	[BUDGET_WALL] = "wall",
		[BUDGET_DEADLINE] = "deadline", [BUDGET_FDS] = "fds",
		[BUDGET_THREADS] = "threads",	[BUDGET_PROCS] = "procs",
		[BUDGET_RSS] = "rss",		[BUDGET_WRITE] = "write",
	};

	return budget < BUDGET_COUNT ? names[budget] : nullptr;
}

const char *scope_name(enum option_scope scope)
{
	static const char *const names[] = { "run", "attach", "span", "check", "baseline" };

	return names[__builtin_ctz(scope)];
}

void options_init(struct options *options, enum option_scope scope)
{
	*options = (struct options){
		.signal = SIGTERM,
		.settle_ns = DEFAULT_SETTLE,
		.leaks = scope == FOR_CHECK ? LEAK_HELD : 0,
	};
}

void options_free(struct options *options)
{
	for (const struct option_row *row = option_rows; row->name; row++)
		if (row->type && row->type->release)
			row->type->release((char *)options + row->offset);
	known_put(options->known);
	*options = (struct options){};
}

bool options_have_budget(const struct options *options)
{
	for (int budget = 0; budget < BUDGET_COUNT; budget++)
		if (options->limit[budget])
			return true;
	return false;
}

const struct option_row *option_find(const char *name)
{
	for (const struct option_row *row = option_rows; row->name; row++)
		if (!strcmp(row->name, name))
			return row;
	return nullptr;
}

bool option_given(const struct options *options, const struct option_row *row)
{
	return options->given >> (row - option_rows) & 1;
}

int option_check_scope(const struct option_row *row, enum option_scope scope)
{
	if (row->scopes & scope)
		return 0;
	return fail(EINVAL, "--%s is an option of '%s', not of '%s'", row->name,
		    scope_name(row->scopes), scope_name(scope));
}

int option_store(struct options *options, enum option_scope scope, const struct option_row *row,
		 const char *value)
{
	const struct slot slot = { row, scope, (char *)options + row->offset };

	if (!value && !row->type->optional)
		return fail(EINVAL, "it needs a value: %s", row->argument);

	int error = row->type->parse(&slot, value ?: "yes");

	if (error)
		return error;
	options->given |= 1ULL << (row - option_rows);
	if (slot.field == &options->leaks)
		options->all_usual_leaks = says_yes(value ?: "yes");
	if (slot.field == &options->leaks_in && !options->leaks)
		options->leaks = default_leaks(scope);
	return 0;
}

int options_set(struct options *options, enum option_scope scope, const char *name,
		const char *value)
{
	const struct option_row *row = option_find(name);

	if (!row || !row->type)
		return fail(EINVAL, "there is no option --%.80s", name);

	int error = option_check_scope(row, scope);

	if (error)
		return error;
	error = option_store(options, scope, row, value);
	return error ? fail(-error, "--%s: %s", name, failure()) : 0;
}

static bool is_harmless(const struct option_row *row)
{
	return row->traits & (IN_POLICY | FROM_CLIENT);
}

int options_set_untrusted(struct options *options, enum option_scope scope, const char *name,
			  const char *value)
{
	const struct option_row *row = option_find(name);

	if (row && !is_harmless(row))
		return fail(EPERM, "--%s can be set only on bursar's own command line", name);
	return options_set(options, scope, name, value);
}

static int finish_grace(struct options *options)
{
	bool named_signal = option_given(options, option_find("signal"));

	if (options->signal == SIGKILL && options->grace_ns)
		return fail(EINVAL, "--signal KILL leaves no time for --grace; drop one of them");
	if (!named_signal || options->signal == SIGKILL || options->grace_ns)
		return 0;
	if (option_given(options, option_find("grace")))
		return fail(EINVAL, "--grace 0 leaves no time for --signal; drop one of them");
	options->grace_ns = DEFAULT_GRACE;
	return 0;
}

static int check_target(const struct options *options, enum option_scope scope)
{
	if (options->pid && options->cgroup)
		return fail(EINVAL,
			    "give --pid or --cgroup, not both; --also-cgroup adds a cgroup");
	if (options->spare_root && options->cgroup)
		return fail(EINVAL, "--spare-root needs --pid: a cgroup has no root process");
	if (scope == FOR_SPAN && options->retries && !options->window_ns)
		return fail(EINVAL, "--retries says what happens when --window expires; give both");
	return 0;
}

int options_keep_held_kinds(struct options *options)
{
	if (options->leaks & LEAK_SHM && options->leaks != LEAK_ALL)
		return fail(EINVAL, "leaks of shm show only in a run or a span: /proc does not say "
				    "who made what");
	options->leaks &= LEAK_HELD;
	return 0;
}

int options_finish(struct options *options, enum option_scope scope)
{
	if (scope == FOR_CHECK && !options->leaks)
		options->leaks = LEAK_HELD;
	if (scope == FOR_CHECK && options_keep_held_kinds(options))
		return -EINVAL;
	if (options->cpu_only && options->limit[BUDGET_FDS])
		return fail(EINVAL, "--track cpu counts no fds, so --max-fds could not hold");
	if (options->cpu_only && options->leaks & (LEAK_FDS | LEAK_MAPS))
		return fail(EINVAL, "--track cpu sees no fds or mappings, so it cannot find their "
				    "leaks; drop it, or use --leaks=threads,procs");
	if (options->cpu_only && options->leaks & LEAK_SHM)
		return fail(EINVAL,
			    "--track cpu hooks no system calls, so it cannot find leaks of shm");
	return finish_grace(options) ?: check_target(options, scope);
}

void options_inherit(struct options *span, const struct options *run, unsigned kinds)
{
	const struct option_row *leaks = option_find("leaks");
	bool is_off = option_given(run, leaks) && !run->leaks;

	for (const struct option_row *row = option_rows; row->name; row++)
		if (row->traits & INHERITED && !option_given(span, row))
			memcpy((char *)span + row->offset, (const char *)run + row->offset,
			       row->size);
	rules_include(&span->ignore, &run->ignore);
	span->known = span->known ?: known_hold(run->known);
	/* The run's list of kinds is for a process's exit, where fewer make sense. */
	if (!option_given(span, leaks))
		span->leaks = is_off && !span->leaks_in.list.count ? 0 : kinds;
	else if (span->all_usual_leaks)
		span->leaks |= kinds;
}

static struct settings export_rows(const struct options *options, enum option_scope scope,
				   unsigned traits)
{
	struct settings settings = {};
	struct options defaults;

	options_init(&defaults, scope);
	for (const struct option_row *row = option_rows; row->name; row++) {
		const struct slot slot = { row, scope, (char *)options + row->offset };

		if (row->traits & traits && row->scopes & scope && slot.field != &options->leaks &&
		    (memcmp(slot.field, (char *)&defaults + row->offset, row->size) != 0 ||
		     (row->traits & INHERITED && option_given(options, row))))
			row->type->print(&slot, &settings);
	}
	return settings;
}

struct settings options_export_privileged(const struct options *options)
{
	return export_rows(options, FOR_RUN, NEEDS_ROOT);
}

struct settings options_export(const struct options *options, enum option_scope scope)
{
	struct settings settings = export_rows(options, scope, IN_POLICY | FROM_CLIENT);
	struct options defaults;

	options_init(&defaults, scope);
	/* Last, because --leaks-in switches it on. */
	if (options->leaks != defaults.leaks || options->leaks_in.list.count ||
	    option_given(options, option_find("leaks")))
		leaks_value.print(
			&(struct slot){ option_find("leaks"), scope, (void *)&options->leaks },
			&settings);
	return settings;
}

void settings_free(struct settings *settings)
{
	vec_foreach(setting, &settings->list)
		free(setting->value);
	vec_free(&settings->list);
}

/* Where options come from: the environment, a repository's policy file and the command line. */
#include "config/options.h"

#include <string.h>

#include "base/error.h"
#include "config/flags.h"
#include "config/policy.h"
#include "config/table.h"
#include "judge/known.h"

struct policy_target {
	struct options *options;
	enum option_scope scope;
	const char *path;
	struct options seen; /* takes every key, so that one meant for another command is checked */
};

/* Another command's option is recognised, so that the error can say whose it is. */
static struct flag *flags_for(enum option_scope scope)
{
	VEC(struct flag) flags = {};

	for (const struct option_row *row = option_rows; row->name; row++)
		*vec_push(&flags) =
			(struct flag){ row->name, row->argument ?: "",
				       .help = row->scopes & scope ? row->help : nullptr };
	(void)vec_push(&flags);
	return flags.items;
}

static int check_argument(const struct argument *given, enum option_scope scope)
{
	const struct option_row *row = option_find(given->flag->name);
	unsigned kinds;

	if (row->type == &leaks_value && !given->value && given->next_word &&
	    !parse_leak_kinds(given->next_word, &kinds))
		return fail(EINVAL, "write --leaks=%s, with the '='", given->next_word);
	return option_check_scope(row, scope);
}

static int read_environment(struct options *options, enum option_scope scope)
{
	for (const struct option_row *row = option_rows; row->name; row++) {
		const char *value = row->variable ? getenv(row->variable) : nullptr;

		if (value && *value && row->scopes & scope &&
		    option_store(options, scope, row, value))
			return fail(EINVAL, "%s: %s", row->variable, failure());
	}
	return 0;
}

static bool is_known_section(const char *section)
{
	static const char *const names[] = { "", "bursar", "budgets", "leaks", "rules" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcasecmp(section, names[i]))
			return true;
	return false;
}

static int on_policy_entry(void *context, const struct policy_entry *entry)
{
	struct policy_target *target = context;
	const struct option_row *row = option_find(entry->key);

	if (!is_known_section(entry->section))
		return fail(EINVAL, "[%s] is not one of [bursar], [budgets], [leaks] and [rules]",
			    entry->section);
	if (!row)
		return fail(EINVAL,
			    "there is no key '%s'; keys are the options that set budgets "
			    "and rules, such as cpu and ignore",
			    entry->key);
	if (!(row->traits & IN_POLICY))
		return fail(EPERM,
			    "a policy file holds only budgets and rules; give --%s on the "
			    "command line",
			    row->name);
	if (option_given(&target->seen, row) && !row->type->repeats)
		return fail(EINVAL, "%s is set twice", row->name);

	/* A file that it names is beside it, wherever bursar is started. */
	bool is_beside = !strcmp(row->name, "known") && *entry->value && *entry->value != '/';
	int folder = is_beside ? (int)(basename(target->path) - target->path) : 0;
	auto_free char *value = format_string("%.*s%s", folder, target->path, entry->value);
	int error = option_store(&target->seen, target->scope, row, value);

	if (!error && row->scopes & target->scope)
		error = option_store(target->options, target->scope, row, value);
	return error ? fail(-error, "%s: %s", row->name, failure()) : 0;
}

static int read_policy(struct options *options, enum option_scope scope, const char *path)
{
	struct policy_target target = { .options = options, .scope = scope, .path = path };
	int keys = policy_read(path, on_policy_entry, &target);

	options_free(&target.seen);
	if (!keys)
		return fail(EINVAL, "the policy file %s sets nothing", path);
	return keys < 0 ? keys : 0;
}

static int read_known(struct options *options)
{
	const char *path = options->known_path;
	auto_free char *text = nullptr;

	if (!path)
		return 0;
	return text_file_load("the file of known leaks", path, &text)
		       ?: known_parse(path, text, &options->known);
}

static int apply(struct options *options, enum option_scope scope,
		 const struct arguments *arguments)
{
	int error = 0;

	vec_foreach(given, &arguments->list)
		error = error ?: check_argument(given, scope);
	error = error ?: read_environment(options, scope);
	vec_foreach(given, &arguments->list)
		if (!error && !strcmp(given->flag->name, "config"))
			error = read_policy(options, scope, given->value);
	vec_foreach(given, &arguments->list)
		if (!error && strcmp(given->flag->name, "config") != 0)
			error = options_set(options, scope, given->flag->name, given->value);
	return error ?: options_finish(options, scope) ?: read_known(options);
}

int options_parse(struct options *options, enum option_scope scope, int argc, char **argv,
		  const char *usage, const char *examples)
{
	auto_free struct flag *flags = flags_for(scope);
	const struct syntax syntax = {
		flags, usage, examples,
		"DUR is like 300ms, 1.5s, 2m or 1h30m; SIZE is like 512K or 2G.", scope != FOR_CHECK
	};
	struct arguments arguments = {};
	int first = flags_read(&syntax, argc, argv, &arguments);
	int error = first > 0 ? apply(options, scope, &arguments) : 0;

	vec_free(&arguments.list);
	return error ?: first;
}

/* Where options come from: the environment, a repository's policy file and the command line. */
#include "config/options.h"

#include <getopt.h>
#include <string.h>

#include "base/error.h"
#include "config/policy.h"
#include "config/table.h"

#define HELP_COLUMN 24
#define FIRST_ROW 256 /* getopt's value for the first row: above every short option */

struct argument {
	const struct option_row *row;
	const char *value;
};

struct arguments {
	VEC(struct argument) list;
};

struct policy_target {
	struct options *options;
	enum option_scope scope;
	struct options seen; /* takes every key, so that one meant for another command is checked */
};

static void print_help(enum option_scope scope, const char *usage, const char *examples)
{
	printf("%s%s\nOptions:\n", usage, *usage && usage[strlen(usage) - 1] == '\n' ? "" : "\n");
	for (const struct option_row *row = option_rows; row->name; row++) {
		if (!(row->scopes & scope))
			continue;

		const char *argument = row->argument ?: "";
		int width = printf("  --%s%s%s", row->name,
				   *argument && *argument != '[' ? " " : "", argument);

		if (width + 2 > HELP_COLUMN) {
			putchar('\n');
			width = 0;
		}
		printf("%*s%s\n", HELP_COLUMN - width, "", row->help);
	}
	puts("\nDUR is like 300ms, 1.5s, 2m or 1h30m; SIZE is like 512K or 2G.");
	if (examples)
		printf("\n%s%s", strncmp(examples, "Example", 7) ? "Examples:\n" : "", examples);
}

static int unknown_option(const char *word, enum option_scope scope)
{
	size_t dashes = strspn(word, "-"), length = strcspn(word + dashes, "=");

	for (const struct option_row *row = option_rows; row->name && length > 1; row++)
		if (row->scopes & scope &&
		    memmem(row->name, strlen(row->name), word + dashes, length))
			return fail(EINVAL, "there is no option %.*s; did you mean --%s?",
				    (int)(dashes + length), word, row->name);
	return fail(EINVAL, "there is no option %.80s; 'bursar %s --help' lists them", word,
		    scope_name(scope));
}

/* getopt_long() has just returned this row, from argv[optind - 1] or the word before. */
static int check_spelling(const struct option_row *row, enum option_scope scope, char **argv)
{
	bool apart = optarg && optarg == argv[optind - 1];
	const char *word = argv[optind - 1 - apart];
	unsigned kinds;

	/* An abbreviation would stop working on the day that a similar option is added. */
	if (strcspn(word + 2, "=") != strlen(row->name))
		return unknown_option(word, scope);
	if (apart && !strncmp(optarg, "--", 2))
		return fail(EINVAL, "--%s needs a value: %s", row->name, row->argument);
	if (row->type == &leaks_value && !optarg && argv[optind] &&
	    !parse_leak_kinds(argv[optind], &kinds))
		return fail(EINVAL, "write --leaks=%s, with the '='", argv[optind]);
	return option_check_scope(row, scope);
}

static struct option *getopt_table(void)
{
	VEC(struct option) table = { 0 };

	for (const struct option_row *row = option_rows; row->name; row++)
		*vec_push(&table) = (struct option){
			.name = row->name,
			.has_arg = row->type && row->type->optional ? optional_argument
				   : row->argument		    ? required_argument
								    : no_argument,
			.val = FIRST_ROW + (int)(row - option_rows),
		};
	(void)vec_push(&table);
	return table.items;
}

static int read_arguments(struct arguments *arguments, enum option_scope scope, int argc,
			  char **argv)
{
	auto_free struct option *table = getopt_table();
	const char *letters = scope == FOR_CHECK ? ":hq" : "+:hq";
	int found, error = 0;

	optind = 0;
	while (!error && (found = getopt_long(argc, argv, letters, table, NULL)) != -1) {
		const struct option_row *row = option_find(found == 'q' ? "quiet" : "help");

		if (found == ':')
			return fail(EINVAL, "--%s needs a value: %s",
				    option_rows[optopt - FIRST_ROW].name,
				    option_rows[optopt - FIRST_ROW].argument);
		if (found == '?' && optopt && optopt < FIRST_ROW)
			return unknown_option((char[]){ '-', (char)optopt, '\0' }, scope);
		if (found == '?')
			return unknown_option(argv[optind - 1], scope);
		if (found >= FIRST_ROW) {
			row = &option_rows[found - FIRST_ROW];
			error = check_spelling(row, scope, argv);
		}
		*vec_push(&arguments->list) = (struct argument){ row, optarg };
	}
	return error;
}

static int read_environment(struct options *options, enum option_scope scope)
{
	for (const struct option_row *row = option_rows; row->name; row++) {
		const char *value = row->variable ? getenv(row->variable) : NULL;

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

	int error = option_store(&target->seen, target->scope, row, entry->value);

	if (!error && row->scopes & target->scope)
		error = option_store(target->options, target->scope, row, entry->value);
	return error ? fail(-error, "%s: %s", row->name, failure()) : 0;
}

static int read_policy(struct options *options, enum option_scope scope, const char *path)
{
	struct policy_target target = { .options = options, .scope = scope };
	int keys = policy_read(path, on_policy_entry, &target);

	options_free(&target.seen);
	if (!keys)
		return fail(EINVAL, "the policy file %s sets nothing", path);
	return keys < 0 ? keys : 0;
}

static int apply(struct options *options, enum option_scope scope,
		 const struct arguments *arguments)
{
	int error = read_environment(options, scope);

	vec_foreach(argument, &arguments->list)
		if (!error && argument->row == option_find("config"))
			error = read_policy(options, scope, argument->value);
	vec_foreach(argument, &arguments->list)
		if (!error && argument->row->type)
			error = options_set(options, scope, argument->row->name, argument->value);
	return error ?: options_finish(options, scope);
}

int options_parse(struct options *options, enum option_scope scope, int argc, char **argv,
		  const char *usage, const char *examples)
{
	struct arguments arguments = { 0 };
	int error = read_arguments(&arguments, scope, argc, argv);
	bool help = false;

	vec_foreach(argument, &arguments.list)
		help |= argument->row == option_find("help");
	if (help)
		print_help(scope, usage, examples);
	else if (!error)
		error = apply(options, scope, &arguments);
	vec_free(&arguments.list);
	return help ? OPTIONS_HELP_SHOWN : error ?: optind;
}

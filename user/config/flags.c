#include "config/flags.h"

#include <getopt.h>
#include <string.h>
#include <sys/param.h>

#include "base/error.h"

#define HELP_COLUMN 24
#define HELP_WIDTH 80
#define FIRST_FLAG 256 /* getopt's value for the first flag: above every short option */

static void print_paragraph(const char *heading, const char *text)
{
	if (text)
		printf("%s%s%s", heading, text, text[strlen(text) - 1] == '\n' ? "" : "\n");
}

static void print_flag(const struct flag *flag, int column)
{
	const char *argument = flag->argument ?: "";
	int width = printf("  --%s%s%s", flag->name, *argument && *argument != '[' ? " " : "",
			   argument);

	if (width + 2 > column) {
		putchar('\n');
		width = 0;
	}
	printf("%*s%s\n", column - width, "", flag->help);
}

static void print_help(const struct syntax *syntax)
{
	int column = HELP_COLUMN;

	for (const struct flag *flag = syntax->flags; flag->name; flag++)
		column = MIN(column, HELP_WIDTH - (int)strlen(flag->help ?: ""));
	print_paragraph("", syntax->usage);
	puts("\nOptions:");
	for (const struct flag *flag = syntax->flags; flag->name; flag++)
		if (flag->help)
			print_flag(flag, column);
	print_flag(&(struct flag){ "help", .help = "show this text" }, column);
	print_paragraph("\n", syntax->notes);
	print_paragraph("\nExamples:\n", syntax->examples);
}

static int unknown_option(const struct flag *flags, const char *word, const char *command)
{
	size_t dashes = strspn(word, "-"), length = strcspn(word + dashes, "=");

	for (const struct flag *flag = flags; flag->name && length > 1; flag++)
		if (flag->help && memmem(flag->name, strlen(flag->name), word + dashes, length))
			return fail(EINVAL, "there is no option %.*s; did you mean --%s?",
				    (int)(dashes + length), word, flag->name);
	return fail(EINVAL, "there is no option %.80s; 'bursar %s --help' lists them", word,
		    command);
}

/* `quiet` is set to getopt's value for --quiet, if there is such a flag. */
static struct option *getopt_table(const struct flag *flags, int *quiet)
{
	VEC(struct option) table = {};

	*vec_push(&table) = (struct option){ .name = "help", .val = 'h' };
	for (int i = 0; flags[i].name; i++) {
		const char *argument = flags[i].argument;

		*vec_push(&table) = (struct option){
			.name = flags[i].name,
			.has_arg = !argument			    ? no_argument
				   : !*argument || *argument == '[' ? optional_argument
								    : required_argument,
			.val = FIRST_FLAG + i,
		};
		if (!strcmp(flags[i].name, "quiet"))
			*quiet = FIRST_FLAG + i;
	}
	(void)vec_push(&table);
	return table.items;
}

int flags_read(const struct syntax *syntax, int argc, char **argv, struct arguments *arguments)
{
	int quiet = 0, found;
	auto_free struct option *table = getopt_table(syntax->flags, &quiet);
	auto_free char *letters =
		format_string("%s:h%s", syntax->takes_command ? "+" : "", quiet ? "q" : "");

	optind = 0;
	while ((found = getopt_long(argc, argv, letters, table, nullptr)) != -1) {
		bool apart = optarg && optarg == argv[optind - 1];
		const char *word = argv[optind - 1 - apart];

		if (found == 'h') {
			print_help(syntax);
			return FLAGS_HELP_SHOWN;
		}
		if (found == '?' && optopt && optopt < FIRST_FLAG)
			return unknown_option(syntax->flags, (char[]){ '-', (char)optopt, '\0' },
					      argv[0]);
		if (found == '?')
			return unknown_option(syntax->flags, word, argv[0]);

		int value = found == 'q' ? quiet : found == ':' ? optopt : found;
		const struct flag *flag = &syntax->flags[value - FIRST_FLAG];

		/* An abbreviation would stop working on the day that a similar option is added. */
		if (found != 'q' && strcspn(word + 2, "=") != strlen(flag->name))
			return unknown_option(syntax->flags, word, argv[0]);
		if (found == ':' || (apart && !strncmp(optarg, "--", 2)))
			return fail(EINVAL, "--%s needs a value: %s", flag->name, flag->argument);
		*vec_push(&arguments->list) = (struct argument){ flag, optarg, argv[optind] };
	}
	return optind;
}

int flags_parse(const struct flag *flags, int argc, char **argv, const char *usage,
		const char *examples)
{
	struct arguments arguments = {};
	int first = flags_read(&(struct syntax){ flags, usage, .examples = examples }, argc, argv,
			       &arguments);

	vec_foreach(given, &arguments.list) {
		if (first > 0 && *given->flag->value)
			first = fail(EINVAL, "--%s is given twice", given->flag->name);
		*given->flag->value = given->value ?: argv[0];
	}
	vec_free(&arguments.list);
	return first;
}

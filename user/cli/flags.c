#include "cli/flags.h"

#include <getopt.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"

#define FIRST_FLAG 256
#define SPELLING_WIDTH 17

static void show_help(const struct flag *flags, const char *usage, const char *examples)
{
	printf("%s\n\nOptions:\n", usage);
	for (const struct flag *flag = flags; flag->name; flag++) {
		auto_free char *spelling =
			format_string("--%s %s", flag->name, flag->argument ? flag->argument : "");

		if (strlen(spelling) >= SPELLING_WIDTH)
			printf("  %s\n  %*s%s\n", spelling, SPELLING_WIDTH + 1, "", flag->help);
		else
			printf("  %-*s %s\n", SPELLING_WIDTH, spelling, flag->help);
	}
	printf("\nExamples:\n%s\n", examples);
}

static struct option *getopt_table(const struct flag *flags)
{
	VEC(struct option) table = { 0 };

	*vec_push(&table) = (struct option){ .name = "help", .val = 'h' };
	for (const struct flag *flag = flags; flag->name; flag++)
		*vec_push(&table) = (struct option){
			.name = flag->name,
			.has_arg = flag->argument ? required_argument : no_argument,
			.val = FIRST_FLAG + (int)(flag - flags),
		};
	(void)vec_push(&table);
	return table.items;
}

int flags_parse(const struct flag *flags, int argc, char **argv, const char *usage,
		const char *examples)
{
	auto_free struct option *table = getopt_table(flags);
	int found;

	optind = 0;
	while ((found = getopt_long(argc, argv, ":h", table, NULL)) != -1) {
		char letter[] = { '-', (char)optopt, '\0' };

		if (found == 'h') {
			show_help(flags, usage, examples);
			return FLAGS_HELP_SHOWN;
		}
		if (found == '?')
			return fail(EINVAL, "no option '%s'; 'bursar %s --help' lists them",
				    optopt && optopt < FIRST_FLAG ? letter : argv[optind - 1],
				    argv[0]);

		const struct flag *flag = &flags[(found == ':' ? optopt : found) - FIRST_FLAG];

		if (found == ':' || (optarg && !strncmp(optarg, "--", 2)))
			return fail(EINVAL, "--%s needs a value: %s", flag->name, flag->argument);
		if (*flag->value)
			return fail(EINVAL, "--%s is given twice", flag->name);
		*flag->value = optarg ? optarg : argv[0];
	}
	return optind;
}

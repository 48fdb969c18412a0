#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "cli/commands.h"
#include "judge/builtin.h"

int command_rules(int argc, char **argv)
{
	if (argc == 2 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))) {
		puts("Usage: bursar rules\n\n"
		     "Lists the built-in rules, which excuse what runtimes hold for life.\n"
		     "They are written as for --ignore, and are always in force.");
		return 0;
	}
	if (argc > 1)
		return fail(EINVAL, "'rules' takes no arguments, but got '%s'", argv[1]);
	for (const struct builtin_rule *row = builtin_rules; row->rule; row++)
		printf("%s# %s\n%s\n", row == builtin_rules ? "" : "\n", row->what, row->rule);
	return 0;
}

#include <stdio.h>

#include "base/error.h"
#include "cli/commands.h"
#include "config/flags.h"
#include "judge/builtin.h"
#include "judge/toolchain.h"

int command_rules(int argc, char **argv)
{
	static const struct flag none[] = { { 0 } };
	int first =
		flags_parse(none, argc, argv,
			    "Usage: bursar rules\n\n"
			    "Lists the built-in rules, which excuse what runtimes hold for life.\n"
			    "They are written as for --ignore, and are always in force.",
			    nullptr);

	if (first <= FLAGS_HELP_SHOWN)
		return first;
	if (first < argc)
		return fail(EINVAL, "'rules' takes no arguments, but got '%s'", argv[first]);
	for (const struct builtin_rule *row = builtin_rules; row->rule; row++)
		printf("%s# %s\n%s\n", row == builtin_rules ? "" : "\n", row->what, row->rule);
	puts("\n# The toolchain, which is judged only if --leaks-in names it");
	for (const struct tool_group *group = toolchain; group->what; group++)
		printf("#   %s: %s%s%s\n", group->what, group->path, group->names ? "/ with " : "",
		       group->names ?: "");
	return 0;
}

#include "launch/helper.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "base/memory.h"

/* The kernel lays out the arguments, the environment and the executable's name in a row. */
static void set_command_line(const char *name, const char *argument)
{
	auto_free char *line = format_string("%s %s", name, argument ?: "");
	char *start = program_invocation_name;
	long room = (long)(getauxval(AT_EXECFN) - (unsigned long)start);

	if (room <= 0)
		return;
	for (char **variable = environ; variable && *variable; variable++)
		*variable = must(strdup(*variable));
	strncpy(start, argument && strlen(line) < (size_t)room ? line : name, room - 1);
}

void helper_become(const char *name, const char *argument, int fd, int other_fd)
{
	int low = MIN(fd, other_fd), high = MAX(fd, other_fd);

	close_range(0, low - 1, 0);
	close_range(low + 1, high - 1, 0);
	close_range(high + 1, ~0U, 0);
	prctl(PR_SET_NAME, name);
	set_command_line(name, argument);
}

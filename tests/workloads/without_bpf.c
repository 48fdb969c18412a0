/* without_bpf ERRNO COMMAND...: runs the command under a seccomp filter that fails bpf(). */
#include <seccomp.h>

#include "workload.h"

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (argc < 3)
		errx(WORKLOAD_BROKEN, "usage: without_bpf ERRNO COMMAND...");
	TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(number(argv[1])), SCMP_SYS(bpf), 0));
	TRY(seccomp_load(filter));
	return (int)TRY(execvp(argv[2], argv + 2));
}

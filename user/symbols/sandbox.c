#include "symbols/sandbox.h"

#include <fcntl.h>
#include <grp.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/procfs.h"

#define NOBODY 65534
#define HEAP_LIMIT (4ULL << 30)

static int limit_memory(void)
{
	auto_close int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	auto_free char *status = procfs_read(AT_FDCWD, "/proc/self/status", nullptr);
	struct rlimit limit;

	/* The agent is shielded from the OOM killer; a parser of hostile files must not be. */
	(void)!write(score, "0", 1);
	if (!status || getrlimit(RLIMIT_DATA, &limit))
		return fail_errno("cannot read the size of the heap");

	rlim_t most = procfs_field(status, "VmData:") * 1024 + HEAP_LIMIT;

	if (limit.rlim_cur > most)
		limit.rlim_cur = most;
	return setrlimit(RLIMIT_DATA, &limit) ? fail_errno("cannot limit the heap") : 0;
}

static int drop_privileges(void)
{
	/* Without CAP_SETUID, or in a namespace with no such user, only the filter confines us. */
	(void)!setgroups(0, nullptr);
	(void)!setresgid(NOBODY, NOBODY, NOBODY);
	(void)!setresuid(NOBODY, NOBODY, NOBODY);

	cap_t none = must(cap_init());
	int failed = cap_set_proc(none);

	cap_free(none);
	/* A change of user clears the death signal, so that comes last. */
	if (failed || prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_PDEATHSIG, SIGKILL))
		return fail_errno("cannot drop privileges");
	return 0;
}

/* uid 0 owns most files even with no capability, so nothing here opens, connects or signals. */
static int filter_syscalls(void)
{
	static const int allowed[] = {
		SCMP_SYS(recvmsg),    SCMP_SYS(sendmsg),     SCMP_SYS(close),
		SCMP_SYS(pread64),    SCMP_SYS(fstat),	     SCMP_SYS(newfstatat),
		SCMP_SYS(brk),	      SCMP_SYS(mmap),	     SCMP_SYS(mremap),
		SCMP_SYS(mprotect),   SCMP_SYS(munmap),	     SCMP_SYS(sysinfo),
		SCMP_SYS(futex),      SCMP_SYS(sigaltstack), SCMP_SYS(restart_syscall),
		SCMP_SYS(exit_group),
	};
	scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ERRNO(EPERM)));
	/* libelf checks its fd with F_GETFD; F_SETOWN would be a way to send signals. */
	int error = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
				     SCMP_A1(SCMP_CMP_EQ, F_GETFD));

	for (size_t i = 0; i < ARRAY_SIZE(allowed); i++)
		error = error ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
	error = error ?: seccomp_load(filter);
	seccomp_release(filter);
	return error ? fail(-error, "cannot filter system calls: %s", strerror(-error)) : 0;
}

int sandbox_enter(const char *process_name)
{
	prctl(PR_SET_NAME, process_name);
	closefrom(SANDBOX_SOCKET + 1);

	int error = limit_memory() ?: drop_privileges() ?: filter_syscalls();

	for (int fd = 0; !error && fd < SANDBOX_SOCKET; fd++)
		close(fd);
	return error;
}

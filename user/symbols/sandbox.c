#include "symbols/sandbox.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/procfs.h"

#define NOBODY 65534
#define HEAP_LIMIT (4ULL << 30)

/* A mapped BPF map would stay writable after its fd is closed. */
static int unmap_shared(int self)
{
	auto_free char *maps = procfs_read(self, "maps", NULL);
	char *rest = maps;

	if (!maps)
		return fail_errno("cannot list mappings");
	for (char *line; (line = strsep(&rest, "\n")) && *line;) {
		uint64_t start = strtoull(line, &line, 16);
		uint64_t end = strtoull(line + 1, &line, 16);

		if (line[strlen(" rwx")] == 's' && syscall(SYS_munmap, start, end - start))
			return fail_errno("cannot unmap shared memory");
	}
	return 0;
}

static int limit_heap(int self)
{
	auto_free char *status = procfs_read(self, "status", NULL);
	struct rlimit limit;

	if (!status || getrlimit(RLIMIT_DATA, &limit))
		return fail_errno("cannot read the size of the heap");

	rlim_t most = procfs_field(status, "VmData:") * 1024 + HEAP_LIMIT;

	if (limit.rlim_cur > most)
		limit.rlim_cur = most;
	return setrlimit(RLIMIT_DATA, &limit) ? fail_errno("cannot limit the heap") : 0;
}

static int confine_memory(void)
{
	auto_close int self = procfs_open(getpid());

	if (self < 0)
		return self;

	int error = unmap_shared(self);

	return error ? error : limit_heap(self);
}

static int drop_privileges(void)
{
	/* Without CAP_SETUID, or in a namespace with no such user, the filter alone holds us. */
	(void)!setgroups(0, NULL);
	(void)!setresgid(NOBODY, NOBODY, NOBODY);
	(void)!setresuid(NOBODY, NOBODY, NOBODY);

	cap_t none = must(cap_init());
	int failed = cap_set_proc(none);

	cap_free(none);
	if (failed || prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return fail_errno("cannot drop privileges");
	return 0;
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ALLOW(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), RETURN(SECCOMP_RET_ALLOW)

/* uid 0 owns most files even with no capability, so nothing here opens, connects or signals. */
static int filter_syscalls(void)
{
	struct sock_filter filter[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0),
		RETURN(SECCOMP_RET_KILL_PROCESS),
		LOAD(nr),
		ALLOW(recvmsg),
		ALLOW(sendmsg),
		ALLOW(close),
		ALLOW(pread64),
		ALLOW(fstat),
		ALLOW(newfstatat),
		ALLOW(brk),
		ALLOW(mmap),
		ALLOW(mremap),
		ALLOW(mprotect),
		ALLOW(munmap),
		ALLOW(sysinfo), /* qsort() */
		ALLOW(futex),
		ALLOW(sigaltstack),
		ALLOW(restart_syscall),
		ALLOW(exit_group),
		/* libelf checks its fd with F_GETFD; F_SETOWN would be a way to send signals. */
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fcntl, 0, 3),
		LOAD(args[1]),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, F_GETFD, 0, 1),
		RETURN(SECCOMP_RET_ALLOW),
		RETURN(SECCOMP_RET_ERRNO | EPERM),
	};
	struct sock_fprog program = { ARRAY_SIZE(filter), filter };

	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		return fail_errno("cannot filter system calls");
	return 0;
}

int sandbox_enter(int socket, pid_t parent)
{
	int error = confine_memory();

	if (error)
		return error;
	if (dup2(socket, SANDBOX_SOCKET) < 0)
		return fail_errno("cannot move the socket");
	for (int fd = 0; fd < SANDBOX_SOCKET; fd++)
		close(fd);
	closefrom(SANDBOX_SOCKET + 1);
	error = drop_privileges();
	if (error)
		return error;
	/* A change of user clears the death signal, so this comes after it. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		return fail(ESRCH, "bursar has gone");
	return filter_syscalls();
}

/*
 * LD_PRELOAD this to make allocations fail, in that process alone. An allocation is named by its
 * call stack and by how often that stack has allocated before, which threads and timing hardly
 * change.
 *
 * NO_MEMORY_AT=NAME	that allocation fails
 * NO_MEMORY_LOG=FILE	gets a line for each allocation: its name, and one of these words
 *	exits		a copy of the process, in which it failed, said "out of memory" and exited
 *			with 125, without any other system call
 *	continues	the copy did something else, so only a whole run can tell the outcome
 *	libbpf		libbpf's own, and not tried
 */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAMES 24
#define STACKS (1 << 20)

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's names */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

static pid_t process;
static const char *wanted, *log_path;
static _Atomic unsigned seen[STACKS];
static const void *program, *libbpf;
static bool is_copy;
static __attribute__((tls_model("initial-exec"))) _Thread_local bool inside;

static void give_up(int signal)
{
	_exit(signal);
}

static const void *module_at(void *address)
{
	struct dl_find_object found;

	return _dl_find_object(address, &found) ? NULL : found.dlfo_link_map;
}

static __attribute__((constructor)) void start(void)
{
	void *frame;

	wanted = getenv("NO_MEMORY_AT");
	log_path = getenv("NO_MEMORY_LOG");
	unsetenv("LD_PRELOAD");
	backtrace(&frame, 1);				  /* loads the unwinder */
	program = module_at((void *)getauxval(AT_ENTRY)); // NOLINT(performance-no-int-to-ptr)
	libbpf = module_at(dlsym(RTLD_DEFAULT, "bpf_object__load"));
	process = getpid();
}

static bool is_libbpfs(void **frames, int count)
{
	for (int i = 0; i < count; i++) {
		const void *module = module_at(frames[i]);

		if (module == program || module == libbpf)
			return module == libbpf;
	}
	return false;
}

/* Written out, since libseccomp allocates. */
static struct sock_filter exit_or_stderr[] = {
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 3, 0),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 0, 3),
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, STDERR_FILENO, 0, 1),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
};
static const struct sock_fprog only_exit = { sizeof(exit_or_stderr) / sizeof(*exit_or_stderr),
					     exit_or_stderr };

/* Returns NULL in the copy, which sends no SIGCHLD when it ends. */
static const char *try_in_copy(void)
{
	char said[100] = "";
	int ends[2], status = 0;
	sigset_t none = { 0 };
	long pid = pipe2(ends, O_CLOEXEC | O_NONBLOCK) ? -1 : syscall(SYS_clone, 0, 0, 0, 0, 0);

	if (!pid) {
		dup2(ends[1], STDERR_FILENO);
		signal(SIGSYS, give_up);
		sigprocmask(SIG_SETMASK, &none, NULL);
		if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
		    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &only_exit))
			give_up(1);
		is_copy = true;
		return NULL;
	}
	while (pid > 0 && waitpid((pid_t)pid, &status, __WALL) < 0 && errno == EINTR)
		;
	(void)!read(ends[0], said, sizeof(said) - 1);
	close(ends[0]);
	close(ends[1]);
	return status == W_EXITCODE(125, 0) && !strcmp(said, "bursar: out of memory\n")
		       ? "exits"
		       : "continues";
}

static bool should_fail(void)
{
	void *frames[FRAMES];
	int count = backtrace(frames, FRAMES);
	unsigned long hash = 0;
	char name[40];

	/* An offset in a page is the same wherever its module is loaded. */
	for (int i = 0; i < count; i++)
		hash = hash * 1000003 + ((unsigned long)frames[i] & 0xfff);
	snprintf(name, sizeof(name), "%lx-%u", hash, seen[hash % STACKS]++);
	if (!log_path)
		return wanted && !strcmp(name, wanted);

	const char *outcome = is_libbpfs(frames, count) ? "libbpf" : try_in_copy();

	if (outcome) {
		int log = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);

		dprintf(log, "%s %s\n", name, outcome);
		close(log);
	}
	return !outcome;
}

static bool fails(void)
{
	static int since_failure;

	/* The compiler may put one more allocation between a call and the check of its result. */
	if (is_copy && since_failure++)
		give_up(1);
	if (is_copy || inside || getpid() != process)
		return false;

	int before = errno;

	inside = true;

	bool failing = should_fail();

	inside = false;
	errno = failing ? ENOMEM : before;
	return failing;
}

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return fails() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
	return size && fails() ? NULL : __libc_realloc(old, size);
}

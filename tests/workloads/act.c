/*
 * Acts out the steps on its command line, from left to right:
 *
 *	act spin 100 fork 4 [ name worker loop ] wait
 *
 * The table at the end lists the steps. Those in brackets are run by a new process or thread,
 * which ends after them.
 */
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "workload.h"

struct actor {
	char **next; /* the words that are left */
	pthread_t threads[64];
	size_t thread_count;
	char *memory;
	size_t memory_size;
};

static void *perform(void *steps);

static char *word(struct actor *actor)
{
	if (!*actor->next)
		errx(WORKLOAD_BROKEN, "a step lacks an argument");
	return *actor->next++;
}

/* Passes over "[ ... ]" and returns its first step. */
static char **block(struct actor *actor)
{
	char **first = actor->next + 1;
	int depth = 0;

	do {
		const char *text = word(actor);

		depth += !strcmp(text, "[") - !strcmp(text, "]");
	} while (depth);
	return first;
}

static pid_t fork_bounded(void)
{
	pid_t child = TRY(fork());

	if (!child)
		alarm(LIFETIME_MS / 1000);
	return child;
}

/* Time */

static FRAME void step_spin(struct actor *actor)
{
	spin_ms(number(word(actor)));
}

static FRAME void step_loop(struct actor *actor)
{
	for (struct actor *volatile forever = actor; forever;)
		;
}

static FRAME void step_watch_clock(struct actor *actor)
{
	while (actor)
		time(NULL);
}

static FRAME void step_sleep(struct actor *actor)
{
	sleep_ms(number(word(actor)));
}

static FRAME void step_hang(struct actor *actor)
{
	while (actor)
		pause();
}

static FRAME void step_read_pipe(struct actor *actor)
{
	int ends[2];

	TRY(pipe(ends));
	TRY(read(ends[0], actor, 1));
}

static FRAME void step_deadlock(struct actor *actor)
{
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	while (actor)
		pthread_mutex_lock(&lock);
}

/* Processes and threads */

static FRAME void step_fork(struct actor *actor)
{
	long count = number(word(actor));
	char **steps = block(actor);

	while (count--) {
		if (!fork_bounded()) {
			perform(steps);
			_exit(0);
		}
	}
}

static void step_fork_as(struct actor *actor)
{
	pid_t wanted = number(word(actor));
	char **steps = block(actor);
	struct clone_args arguments = { .exit_signal = SIGCHLD,
					.set_tid = (uintptr_t)&wanted,
					.set_tid_size = 1 };

	if (!TRY(syscall(SYS_clone3, &arguments, sizeof(arguments)))) {
		alarm(LIFETIME_MS / 1000);
		perform(steps);
		_exit(0);
	}
}

static void step_detach(struct actor *actor)
{
	(void)actor;
	TRY(setsid());
	TRY(clearenv());
	TRY(close_range(0, ~0U, 0));
}

static void step_daemon(struct actor *actor)
{
	char **steps = block(actor);
	pid_t child = TRY(fork());

	if (child) {
		reap(child);
		return;
	}
	step_detach(actor);
	if (!fork_bounded())
		perform(steps);
	_exit(0);
}

static void step_relay(struct actor *actor)
{
	long ms = number(word(actor));
	long long end = clock_ns(CLOCK_MONOTONIC) + LIFETIME_MS * MS;

	do
		spin_ms(ms);
	while (clock_ns(CLOCK_MONOTONIC) < end && fork() <= 0);
	_exit(0);
}

static void step_spawn(struct actor *actor)
{
	char *arguments[] = { "act", "sleep", word(actor), NULL };

	errno = posix_spawn(NULL, "/proc/self/exe", NULL, NULL, arguments, environ);
	if (errno)
		err(WORKLOAD_BROKEN, "posix_spawn");
}

static void step_zombie(struct actor *actor)
{
	siginfo_t info;
	pid_t child = fork_bounded();

	if (!child)
		step_hang(actor);
	TRY(kill(child, SIGKILL));
	TRY(waitid(P_PID, child, &info, WEXITED | WNOWAIT));
	dprintf(STDOUT_FILENO, "%d\n", child);
}

static void step_adopt(struct actor *actor)
{
	(void)actor;
	TRY(prctl(PR_SET_CHILD_SUBREAPER, 1));
}

static FRAME void step_thread(struct actor *actor)
{
	long count = number(word(actor));
	char **steps = block(actor);

	if (actor->thread_count + count > COUNT(actor->threads))
		errx(WORKLOAD_BROKEN, "too many threads");
	while (count--)
		actor->threads[actor->thread_count++] = start_thread(perform, steps);
}

static void *wait_at(void *barrier)
{
	pthread_barrier_wait(barrier);
	return NULL;
}

static void step_crowd(struct actor *actor)
{
	long count = number(word(actor));
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, count + 1);
	for (long i = 0; i < count; i++)
		threads[i] = start_thread(wait_at, &barrier);
	wait_at(&barrier);
	while (count--)
		pthread_join(threads[count], NULL);
	free(threads);
}

static FRAME void step_wait(struct actor *actor)
{
	while (actor->thread_count)
		pthread_join(actor->threads[--actor->thread_count], NULL);
	while (wait(NULL) > 0)
		;
}

static void step_exec(struct actor *actor)
{
	TRY(execvp(*actor->next, actor->next));
}

static void step_exit(struct actor *actor)
{
	exit(number(word(actor)));
}

static void step_leave(struct actor *actor)
{
	(void)actor;
	pthread_exit(NULL);
}

static void step_repeat(struct actor *actor)
{
	long count = number(word(actor));
	char **steps = block(actor);

	while (count--)
		perform(steps);
}

static void step_name(struct actor *actor)
{
	TRY(prctl(PR_SET_NAME, word(actor)));
}

static void exit_tidily(int number)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c,cert-msc54-cpp): as gcov users do */
	exit(number);
}

static void step_catch(struct actor *actor)
{
	signal(number(word(actor)), exit_tidily);
}

static void step_ignore(struct actor *actor)
{
	signal(number(word(actor)), SIG_IGN);
}

/* Resources */

static FRAME void step_open(struct actor *actor)
{
	for (long count = number(word(actor)); count; count--)
		TRY(open("/dev/null", O_RDONLY));
}

static void step_close(struct actor *actor)
{
	(void)actor;
	TRY(close_range(3, ~0U, 0));
}

static void step_dirty(struct actor *actor)
{
	if (actor->memory)
		memset(actor->memory, 1, actor->memory_size);
}

static void step_allocate(struct actor *actor)
{
	actor->memory_size = number(word(actor)) << 20;
	actor->memory = mmap(NULL, actor->memory_size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (actor->memory == MAP_FAILED)
		err(WORKLOAD_BROKEN, "mmap");
	step_dirty(actor);
}

static void step_split(struct actor *actor)
{
	if (!fork_bounded()) {
		step_dirty(actor);
		step_hang(actor);
	}
}

static int unix_socket(const char *path, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	snprintf(address->sun_path, sizeof(address->sun_path), "%s", path);
	return TRY(socket(AF_UNIX, SOCK_STREAM, 0));
}

static void step_serve(struct actor *actor)
{
	struct sockaddr_un address;
	int listener = unix_socket(word(actor), &address);

	TRY(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	TRY(listen(listener, 1));
	TRY(accept(listener, NULL, NULL));
}

static FRAME void step_ask(struct actor *actor)
{
	struct sockaddr_un address;
	int server = unix_socket(word(actor), &address);

	TRY(connect(server, (struct sockaddr *)&address, sizeof(address)));
	TRY(read(server, &address, 1));
}

/* Talking to the test */

static void step_mark(struct actor *actor)
{
	int fd = TRY(open(word(actor), O_WRONLY | O_CREAT | O_APPEND, 0644));

	dprintf(fd, "%d\n", gettid());
	close(fd);
}

static void step_await(struct actor *actor)
{
	for (const char *path = word(actor); access(path, F_OK);)
		sleep_ms(20);
}

static void step_spin_until(struct actor *actor)
{
	for (const char *path = word(actor); access(path, F_OK);)
		spin_ms(1);
}

/* The scheduler's own sums: time on a CPU, and time waiting for one. */
static void read_schedstat(long pid, long long *cpu_ns, long long *wait_ns)
{
	char text[128] = "", *rest;
	int fd;

	snprintf(text, sizeof(text), "/proc/%ld/schedstat", pid);
	fd = TRY(open(text, O_RDONLY));
	text[TRY(read(fd, text, sizeof(text) - 1))] = '\0';
	close(fd);
	*cpu_ns = strtoll(text, &rest, 10);
	*wait_ns = strtoll(rest, NULL, 10);
}

static void step_timed(struct actor *actor)
{
	long long began = clock_ns(CLOCK_MONOTONIC), cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	long long unused, waited_before, waited;

	read_schedstat(gettid(), &unused, &waited_before);
	perform(block(actor));
	read_schedstat(gettid(), &unused, &waited);
	cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
	dprintf(STDOUT_FILENO, "{\"cpu_ns\": %lld, \"wait_ns\": %lld, \"wall_ns\": %lld}\n", cpu,
		waited - waited_before, clock_ns(CLOCK_MONOTONIC) - began);
}

static void step_cpu_of(struct actor *actor)
{
	long long cpu_ns, wait_ns;

	read_schedstat(number(word(actor)), &cpu_ns, &wait_ns);
	dprintf(STDOUT_FILENO, "%lld\n", cpu_ns);
}

static void step_audit(struct actor *actor)
{
	long long cpu_ns, wait_ns;
	struct rusage usage;
	siginfo_t child;

	(void)actor;
	TRY(waitid(P_ALL, 0, &child, WEXITED | WNOWAIT));
	read_schedstat(child.si_pid, &cpu_ns, &wait_ns);
	TRY(wait4(child.si_pid, NULL, 0, &usage));
	cpu_ns = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 * MS +
		 (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
	dprintf(STDOUT_FILENO,
		"{\"pid\": %d, \"cpu_ns\": %lld, \"wait_ns\": %lld, \"rss_bytes\": %ld}\n",
		child.si_pid, cpu_ns, wait_ns, usage.ru_maxrss * 1024);
}

static const struct step {
	const char *name;
	void (*run)(struct actor *actor);
} STEPS[] = {
	{ "spin", step_spin },		   /* MS: use that much CPU time */
	{ "loop", step_loop },		   /* for ever, without a system call */
	{ "clock", step_watch_clock },	   /* the same, mostly in the vDSO */
	{ "sleep", step_sleep },	   /* MS */
	{ "hang", step_hang },		   /* sleep for ever */
	{ "read-pipe", step_read_pipe },   /* for ever */
	{ "deadlock", step_deadlock },	   /* wait on a futex for ever */
	{ "fork", step_fork },		   /* N [ STEPS ] */
	{ "fork-as", step_fork_as },	   /* PID [ STEPS ] */
	{ "daemon", step_daemon },	   /* [ STEPS ]: detached, and an orphan */
	{ "detach", step_detach },	   /* from the session, the environment and every fd */
	{ "relay", step_relay },	   /* MS: spin, hand over to a child and exit, for ever */
	{ "spawn", step_spawn },	   /* MS: posix_spawn a sleeper */
	{ "zombie", step_zombie },	   /* kill a child, leave it unreaped, print its PID */
	{ "adopt", step_adopt },	   /* become the parent of orphans */
	{ "thread", step_thread },	   /* N [ STEPS ] */
	{ "crowd", step_crowd },	   /* N: that many threads alive at once, then none */
	{ "wait", step_wait },		   /* for all threads and children */
	{ "exec", step_exec },		   /* COMMAND... */
	{ "exit", step_exit },		   /* STATUS */
	{ "leave", step_leave },	   /* end only this thread, even the main one */
	{ "repeat", step_repeat },	   /* N [ STEPS ] */
	{ "name", step_name },		   /* COMM */
	{ "catch", step_catch },	   /* SIGNAL: exit on it, with its number as the status */
	{ "ignore", step_ignore },	   /* SIGNAL */
	{ "open", step_open },		   /* N: fds on /dev/null */
	{ "close", step_close },	   /* every fd above 2 */
	{ "allocate", step_allocate },	   /* MIB: of resident memory */
	{ "split", step_split },	   /* fork a child that rewrites that memory and hangs */
	{ "serve", step_serve },	   /* PATH: accept one client of a unix socket */
	{ "ask", step_ask },		   /* PATH: connect, and wait for an answer */
	{ "mark", step_mark },		   /* FILE: append this thread's id to it */
	{ "await", step_await },	   /* FILE: sleep until it exists */
	{ "spin-until", step_spin_until }, /* FILE */
	{ "cpu-of", step_cpu_of },	   /* PID: print its CPU time */
	{ "timed", step_timed },	   /* [ STEPS ]: print this thread's times for them */
	{ "audit", step_audit },	   /* wait for a child and print the kernel's figures */
};

static void *perform(void *steps)
{
	struct actor actor = { .next = steps };

	while (*actor.next && strcmp(*actor.next, "]") != 0) {
		const char *name = word(&actor);
		const struct step *step = STEPS;

		while (strcmp(step->name, name) != 0)
			if (++step == STEPS + COUNT(STEPS))
				errx(WORKLOAD_BROKEN, "unknown step %s", name);
		step->run(&actor);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	alarm(LIFETIME_MS / 1000);
	perform(argv + (argc > 0));
	return 0;
}

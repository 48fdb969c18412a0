/* Watch, Within and Guard. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "lib/link.h"

int bursar_watch(const char *name, uint64_t cpu_ns, uint64_t growth_bytes,
		 struct bursar_span **span)
{
	struct bursar_span_options options = { .size = sizeof(options),
					       .flags = BURSAR_KILL,
					       .cpu_ns = cpu_ns,
					       .growth_bytes = growth_bytes,
					       .leaks = "none" };

	return bursar_span_begin(name, &options, span);
}

/* Shared by the caller and the thread; the last to let go frees it. */
struct errand {
	void (*work)(void *context);
	void *context;
	sem_t finished;
	_Atomic uint64_t final_cpu_ns;
	atomic_int holders;
};

static void let_go(struct errand *errand)
{
	if (atomic_fetch_sub(&errand->holders, 1) == 1)
		free(errand);
}

static void finish_errand(void *argument)
{
	struct errand *errand = argument;

	errand->final_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	sem_post(&errand->finished);
	let_go(errand);
}

static void *run_errand(void *argument)
{
	struct errand *errand = argument;

	pthread_cleanup_push(finish_errand, errand);
	errand->work(errand->context);
	pthread_cleanup_pop(1);
	return nullptr;
}

/* A thread uses CPU no faster than time passes, so sleeping for what is left misses nothing. */
static uint64_t await_errand(struct errand *errand, pthread_t thread, uint64_t limit_ns)
{
	uint64_t used_ns = 0;

	while (used_ns <= limit_ns) {
		uint64_t until = now_ns() + (limit_ns - used_ns) + MILLISECOND / 10;
		struct timespec at = { (time_t)(until / SECOND), (long)(until % SECOND) }, used;
		clockid_t clock;

		if (!sem_clockwait(&errand->finished, CLOCK_MONOTONIC, &at)) {
			pthread_join(thread, nullptr);
			return errand->final_cpu_ns;
		}
		if (!pthread_getcpuclockid(thread, &clock) && !clock_gettime(clock, &used))
			used_ns = used.tv_sec * SECOND + used.tv_nsec;
	}
	pthread_detach(thread);
	return used_ns;
}

static int scale_limit(uint64_t *limit_ns)
{
	auto_wire struct wire_line request = wire_start("hello");
	auto_link struct link link;
	const char *text = getenv("BURSAR_SCALE");
	double scale = text && *text ? strtod(text, nullptr) : 1;
	int error = link_open(&link);

	if (!error && !(error = link_call(&link, &request)))
		scale = (double)link_number(&link, "scale_percent") / 100;
	if (error && error != -ENOTCONN)
		return error;
	if (!(scale >= 1))
		return refuse(EINVAL, "BURSAR_SCALE must be a number of at least 1");

	double scaled = (double)*limit_ns * scale;

	*limit_ns = scaled < 0x1p62 ? (uint64_t)scaled : UINT64_C(1) << 62;
	return 0;
}

int bursar_within(uint64_t cpu_ns, void (*work)(void *context), void *context,
		  struct bursar_result *result)
{
	int error = clear_result(result);
	pthread_t thread;

	if (!result)
		return refuse(EINVAL, "a result is needed");
	if (error || (error = scale_limit(&cpu_ns)))
		return error;

	struct errand *errand = malloc(sizeof(*errand));
	uint64_t start_ns = now_ns();

	if (!errand)
		return refuse(ENOMEM, "out of memory");
	*errand = (struct errand){ .work = work, .context = context, .holders = 2 };
	sem_init(&errand->finished, 0, 0);
	errno = pthread_create(&thread, nullptr, run_errand, errand);
	if (errno) {
		error = refuse(errno, "cannot start a thread: %m");
		free(errand);
		return error;
	}
	result->cpu_ns = await_errand(errand, thread, cpu_ns);
	let_go(errand);
	result->wall_ns = now_ns() - start_ns;
	result->verdict = result->cpu_ns > cpu_ns ? BURSAR_OVER_BUDGET : BURSAR_OK;
	snprintf(result->text, sizeof(result->text),
		 "used %" PRIu64 " us of CPU, against a budget of %" PRIu64 " us\n",
		 (uint64_t)(result->cpu_ns / MICROSECOND), (uint64_t)(cpu_ns / MICROSECOND));
	return 0;
}

/* The child does nothing until its budget is in place. */
[[noreturn]] static void run_guarded(const int gate[2], int (*work)(void *context), void *context)
{
	char go;

	close(gate[1]);
	if (TEMP_FAILURE_RETRY(read(gate[0], &go, 1)) != 1)
		_exit(125);
	close(gate[0]);
	_exit(work(context));
}

int bursar_guard(const char *name, uint64_t cpu_ns, int (*work)(void *context), void *context,
		 struct bursar_result *result)
{
	struct bursar_span_options options = { .flags = BURSAR_KILL,
					       .cpu_ns = cpu_ns,
					       .leaks = "none" };
	struct bursar_span *span = nullptr;
	int gate[2], status = 0, error = clear_result(result);

	if (error)
		return error;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
		return refuse(errno, "cannot make a socket pair: %m");

	pid_t child = fork();

	if (!child)
		run_guarded(gate, work, context);
	error = child < 0 ? refuse(errno, "cannot fork: %m")
			  : span_begin(name, &options, child, &span);
	if (!error)
		send(gate[1], "", 1, MSG_NOSIGNAL);
	/* Another thread's fork may hold a copy, which close() alone would leave open. */
	shutdown(gate[1], SHUT_WR);
	close(gate[0]);
	close(gate[1]);
	if (child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 && !error) {
		error = refuse(errno, "cannot wait for the child: %m");
		span_end(span, 1, nullptr);
	}
	if (error)
		return error;
	error = span_end(span, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
			 result);
	if (result)
		result->status = status;
	return error;
}

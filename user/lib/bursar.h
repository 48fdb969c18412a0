/*
 * libbursar: spans, bounds and soak loops for a program that runs under `bursar run`.
 *
 * A function returns 0 when it has an answer, or a negative errno with a sentence in
 * bursar_error(). -ENOTCONN means that there is no run above this process: skip the check visibly,
 * or fail it if bursar_required(). Every function may be called from any thread and after fork().
 * The library holds one close-on-exec socket for each open span, and nothing between them.
 *
 * Each struct starts with its own size, so that it can grow. Declare it with BURSAR_INIT:
 *
 *	struct bursar_span_options options = BURSAR_INIT(options);
 *	options.cpu_ns = 2 * BURSAR_SECOND;
 */
#ifndef BURSAR_H
#define BURSAR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* clang-format off */
#ifdef __cplusplus
#define BURSAR_INIT(name) [] { decltype(name) zeroed{}; zeroed.size = sizeof(zeroed); return zeroed; }()
#else
#define BURSAR_INIT(name) { .size = sizeof(name) }
#endif
/* clang-format on */

#define BURSAR_MILLISECOND UINT64_C(1000000)
#define BURSAR_SECOND UINT64_C(1000000000)

/* Why this thread's last call failed. */
const char *bursar_error(void);

/* Whether BURSAR_REQUIRE is set, to anything but "" or "0". */
int bursar_required(void);

/* What the calling process holds now, without the library's own sockets. */
int bursar_counts(uint64_t *fds, uint64_t *threads);

/*
 * Resident bytes in this process's mappings whose path contains `pattern`, and the number of those.
 * A pattern that matches none is an error. Here and above, either pointer may be NULL.
 */
int bursar_resident(const char *pattern, uint64_t *bytes, uint64_t *mappings);

/* Zero is no verdict, so that a result that was never filled in does not pass. */
enum bursar_verdict {
	BURSAR_INCOMPLETE,
	BURSAR_OK,
	BURSAR_LEAK,
	BURSAR_OVER_BUDGET,
	BURSAR_FAILED,	 /* the work itself failed */
	BURSAR_DEFERRED, /* overlaps other process-wide spans; the last to end answers for all */
	BURSAR_SKIPPED,	 /* `bursar soak --only` picked another scenario */
};

struct bursar_result {
	size_t size;
	enum bursar_verdict verdict;
	int killed; /* bursar_guard(): bursar ended the child */
	int status; /* bursar_guard(): as from waitpid() */
	uint64_t leaks;
	uint64_t wall_ns, cpu_ns, wait_ns;
	char text[8192]; /* for people: what leaked or ran over, with stacks */
};

/* A number that only the program knows. It is read again while bursar waits for it to settle. */
struct bursar_gauge {
	const char *name;
	int64_t (*read)(void *context);
	void *context;
	int64_t tolerance;
};

enum bursar_span_flags {
	BURSAR_PROCESS_WIDE = 1 << 0, /* all threads, not only this one and those it starts */
	BURSAR_KILL = 1 << 1,	      /* end the process on passing a budget */
	BURSAR_RETRIES = 1 << 2,      /* the work starts again if its window expires */
};

/* Zero and NULL are the defaults. */
struct bursar_span_options {
	size_t size;
	uint64_t flags;
	uint64_t cpu_ns;       /* scaled for instrumentation */
	uint64_t growth_bytes; /* of the process's resident memory; scaled too */
	uint64_t window_ns;    /* a wall-clock window that the work depends on, for `census` */
	uint64_t settle_ns;
	const char *leaks;		   /* some of "fds,threads,procs,maps,shm", or "none" */
	const char *const *more;	   /* others, such as "ignore=path=*.log"; ends with NULL */
	const struct bursar_gauge *gauges; /* must last until the span ends */
	size_t gauge_count;
};

struct bursar_span;

/* Spans nest, and run side by side on different threads. `options` may be NULL. */
int bursar_span_begin(const char *name, const struct bursar_span_options *options,
		      struct bursar_span **span);

/* Settles, judges and frees the span. In a forked child it only frees, and returns -ECHILD. */
int bursar_span_end(struct bursar_span *span, struct bursar_result *result);

/* The same for work that has failed: it is recorded as such, and not checked for leaks. */
int bursar_span_fail(struct bursar_span *span, struct bursar_result *result);

/*
 * Watch: begins a span that checks no leaks, and in which bursar ends the process, naming the span
 * and showing the stack, when it passes either limit. Zero is no limit.
 */
int bursar_watch(const char *name, uint64_t cpu_ns, uint64_t growth_bytes,
		 struct bursar_span **span);

/*
 * Within: runs `work` on a new thread, and returns when it has finished (BURSAR_OK) or when that
 * one thread has used more than `cpu_ns`, scaled (BURSAR_OVER_BUDGET). Nothing is killed: work
 * that is over budget may still be running, so `context` must outlive it. It needs no run, but
 * without one only BURSAR_SCALE scales it.
 */
int bursar_within(uint64_t cpu_ns, void (*work)(void *context), void *context,
		  struct bursar_result *result);

/*
 * Guard: forks a child that runs `work` and exits with what it returns, and waits for it. bursar
 * kills the child and its descendants when together they pass `cpu_ns`, scaled. `work` may exec.
 */
int bursar_guard(const char *name, uint64_t cpu_ns, int (*work)(void *context), void *context,
		 struct bursar_result *result);

struct bursar_soak_options {
	size_t size;
	uint64_t iterations; /* 1,000 */
	uint64_t warmup;     /* a tenth of them */
	uint64_t rss_tolerance_bytes;
	const struct bursar_gauge *gauges;
	size_t gauge_count;
};

/*
 * Calls `iteration` over and over, and gives BURSAR_LEAK if the process's memory, fds, threads or
 * gauges grow steadily. An iteration that returns non-zero ends the loop with BURSAR_FAILED.
 */
int bursar_soak(const char *name, const struct bursar_soak_options *options,
		int (*iteration)(void *context), void *context, struct bursar_result *result);

#ifdef __cplusplus
}
#endif

#endif

/*
 * Uses libbursar. Each argument names a piece of work, which runs in a span of that name, or a
 * scene, which makes its own calls. Verdicts go to stdout as `NAME: VERDICT`, with their text.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "spanner/spanner.h"

#define WORKERS 4

static int old_fd;
static int64_t objects;
static pthread_barrier_t all_inside;

void must(int error)
{
	if (error)
		errx(WORKLOAD_BROKEN, "%s (%s)", bursar_error(), strerror(-error));
}

void show(const char *name, const struct bursar_result *result)
{
	static const char *const verdicts[] = { "incomplete", "ok",	  "leak",   "over_budget",
						"failed",     "deferred", "skipped" };

	printf("%s: %s%s\n%s", name, verdicts[result->verdict], result->killed ? ", killed" : "",
	       result->text);
	fflush(stdout);
}

static int64_t read_objects(void *unused)
{
	(void)unused;
	return __atomic_load_n(&objects, __ATOMIC_RELAXED);
}

static struct bursar_span *begin(const char *name, uint64_t flags)
{
	static const struct bursar_gauge gauge = { .name = "objects", .read = read_objects };
	struct bursar_span_options options = BURSAR_INIT(options);
	struct bursar_span *span;

	options.flags = flags;
	options.gauges = &gauge;
	options.gauge_count = 1;
	options.settle_ns = (strcmp(name, "late") ? 50 : 20000) * BURSAR_MILLISECOND;
	must(bursar_span_begin(name, &options, &span));
	return span;
}

void end(const char *name, struct bursar_span *span)
{
	struct bursar_result result = BURSAR_INIT(result);

	must(bursar_span_end(span, &result));
	show(name, &result);
}

FRAME void *park(void *unused)
{
	sleep_ms(LIFETIME_MS);
	return unused;
}

static FRAME void leak_fd(void)
{
	TRY(open("/dev/null", O_RDONLY));
}

static FRAME void leak_thread(void)
{
	start_thread(park, NULL);
}

static FRAME void leak_map(void)
{
	if (mmap(NULL, 8192, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
		err(WORKLOAD_BROKEN, "mmap");
}

static FRAME pid_t start_child(void)
{
	pid_t child = (pid_t)TRY(fork());

	if (!child) {
		closefrom(0);
		park(NULL);
		_exit(0);
	}
	return child;
}

static void leak_child(void)
{
	start_child();
}

static void leak_zombie(void)
{
	pid_t child = start_child();

	kill(child, SIGKILL);
	TRY(waitid(P_PID, child, &(siginfo_t){ 0 }, WEXITED | WNOWAIT));
}

static void leak_object(void)
{
	objects++;
}

static void leak_everything(void)
{
	leak_fd();
	leak_map();
	leak_child();
	leak_thread();
	leak_object();
}

static void reuse_number(void)
{
	close(old_fd);
	leak_fd();
}

static void *fd_in_thread(void *unused)
{
	leak_fd();
	return unused;
}

static void leak_through_thread(void)
{
	pthread_join(start_thread(fd_in_thread, NULL), NULL);
}

static void *tear_down(void *fd)
{
	sleep_ms(100);
	close((int)(intptr_t)fd);
	__atomic_sub_fetch(&objects, 1, __ATOMIC_RELAXED);
	return NULL;
}

static void finish_late(void)
{
	objects++;
	pthread_detach(start_thread(tear_down, (void *)TRY(dup(1)))); // NOLINT(*-no-int-to-ptr)
}

static void *nothing(void *unused)
{
	return unused;
}

static void stay_clean(void)
{
	pid_t child = (pid_t)TRY(fork());

	if (!child)
		_exit(0);
	reap(child);
	close((int)TRY(dup(1)));
	pthread_join(start_thread(nothing, NULL), NULL);
}

static void spin_and_sleep(void)
{
	long long before = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	spin_ms(100);
	sleep_ms(100);
	fprintf(stderr, "%lld\n", clock_ns(CLOCK_THREAD_CPUTIME_ID) - before);
}

static void die(void)
{
	_exit(0);
}

static void nest(void)
{
	struct bursar_span *outer = begin("outer", 0);
	int held = (int)TRY(dup(1));
	struct bursar_span *inner = begin("inner", 0);

	spin_ms(30);
	end("inner", inner);
	close(held);
	end("outer", outer);
}

static int divert(const char *path)
{
	int saved = (int)TRY(dup(old_fd)), other = (int)TRY(open(path, O_RDONLY));

	TRY(dup2(other, old_fd));
	close(other);
	return saved;
}

static void put_back(int saved)
{
	TRY(dup2(saved, old_fd));
	close(saved);
}

static void redirect(void)
{
	struct bursar_span *outer = begin("outer", 0);
	int saved = divert("/dev/zero");
	struct bursar_span *inner = begin("inner", 0);

	put_back(divert("/"));
	end("inner", inner);
	put_back(saved);
	end("outer", outer);
	outer = begin("left", 0);
	close(divert("/dev/zero"));
	end("left", outer);
}

static void leak_horde(void)
{
	for (int i = 0; i < 9000; i++) {
		leak_fd();
		leak_map();
	}
}

static void *leak_on_demand(void *unused)
{
	for (int job = 0; job < 2; job++) {
		pthread_barrier_wait(&all_inside);
		leak_fd();
		leak_map();
		pthread_barrier_wait(&all_inside);
	}
	return unused;
}

static void hand_to_pool(void)
{
	pthread_barrier_init(&all_inside, NULL, 2);

	pthread_t pool = start_thread(leak_on_demand, NULL);

	for (int wide = 0; wide < 2; wide++) {
		const char *name = wide ? "process" : "thread";
		struct bursar_span *span = begin(name, wide ? BURSAR_PROCESS_WIDE : 0);

		pthread_barrier_wait(&all_inside);
		pthread_barrier_wait(&all_inside);
		end(name, span);
	}
	pthread_join(pool, NULL);
}

/* Deeper than accounts can nest. */
static void nest_deep(void)
{
	struct bursar_span *spans[12];

	for (size_t i = 0; i < COUNT(spans); i++)
		spans[i] = begin("deep", 0);
	for (size_t i = COUNT(spans); i--;)
		end("deep", spans[i]);
}

static void *work_beside_others(void *name)
{
	struct bursar_span *span = begin(name, 0);

	pthread_barrier_wait(&all_inside);
	if (!strcmp(name, "guilty")) {
		leak_fd();
		leak_map();
		leak_thread();
		spin_ms(100);
	}
	pthread_barrier_wait(&all_inside);
	end(name, span);
	return NULL;
}

static void run_in_parallel(void)
{
	pthread_t threads[WORKERS];

	pthread_barrier_init(&all_inside, NULL, WORKERS);
	for (int i = 0; i < WORKERS; i++)
		threads[i] = start_thread(work_beside_others, i ? "innocent" : "guilty");
	for (int i = 0; i < WORKERS; i++)
		pthread_join(threads[i], NULL);
}

static void overlap(bool leak)
{
	struct bursar_span *first = begin("first", BURSAR_PROCESS_WIDE);
	struct bursar_span *second = begin("second", BURSAR_PROCESS_WIDE);
	int fd = (int)TRY(dup(1));

	end("first", first);
	if (!leak)
		close(fd);
	end("second", second);
}

static void overlap_cleanly(void)
{
	overlap(false);
}

static void overlap_and_leak(void)
{
	overlap(true);
}

static void fork_inside(void)
{
	struct bursar_span *span = begin("parent", 0);
	pid_t child = (pid_t)TRY(fork());

	if (!child) {
		if (bursar_span_end(span, NULL) != -ECHILD)
			_exit(1);
		end("child", begin("child", 0));
		_exit(0);
	}
	reap(child);
	end("parent", span);
}

static void count(void)
{
	int memory = (int)TRY(memfd_create("sparse", 0));
	uint64_t fds[2], threads[2], bytes, mappings;

	TRY(ftruncate(memory, 1 << 30));

	char *start = mmap(NULL, 1 << 30, PROT_WRITE, MAP_SHARED, memory, 0);

	start[0] = start[1 << 20] = start[1 << 29] = 1;
	must(bursar_resident("sparse", &bytes, &mappings));
	printf("%ju bytes in %ju\n", (uintmax_t)bytes, (uintmax_t)mappings);
	if (bursar_resident("misspelt", &bytes, NULL))
		puts("misspelt: refused");
	closefrom(3);
	must(bursar_counts(&fds[0], &threads[0]));

	struct bursar_span *span = begin("counting", 0);

	leak_fd();
	leak_thread();
	must(bursar_counts(&fds[1], &threads[1]));
	printf("fds %ju then %ju, threads %ju then %ju\n", (uintmax_t)fds[0], (uintmax_t)fds[1],
	       (uintmax_t)threads[0], (uintmax_t)threads[1]);
	must(bursar_span_fail(span, NULL));
}

static const struct {
	const char *name;
	void (*run)(void);
	bool is_scene;
} pieces[] = {
	{ "clean", stay_clean, false },
	{ "fd", leak_fd, false },
	{ "reused", reuse_number, false },
	{ "thread", leak_thread, false },
	{ "indirect", leak_through_thread, false },
	{ "map", leak_map, false },
	{ "child", leak_child, false },
	{ "zombie", leak_zombie, false },
	{ "gauge", leak_object, false },
	{ "everything", leak_everything, false },
	{ "late", finish_late, false },
	{ "timed", spin_and_sleep, false },
	{ "die", die, false },
	{ "horde", leak_horde, false },
	{ "redirect", redirect, true },
	{ "pool", hand_to_pool, true },
	{ "watch-sleep", watch_sleep, true },
	{ "nest", nest, true },
	{ "deep", nest_deep, true },
	{ "parallel", run_in_parallel, true },
	{ "overlap-clean", overlap_cleanly, true },
	{ "overlap-leak", overlap_and_leak, true },
	{ "fork", fork_inside, true },
	{ "count", count, true },
	{ "watch-cpu", watch_cpu, true },
	{ "watch-memory", watch_memory, true },
	{ "watch-pass", watch_and_pass, true },
	{ "within", within, true },
	{ "guard", guard, true },
};

int main(int argc, char **argv)
{
	old_fd = (int)TRY(open("/dev/null", O_RDONLY));
	for (int i = 1; i < argc; i++) {
		size_t at = 0;

		while (strcmp(pieces[at].name, argv[i]) != 0)
			if (++at == COUNT(pieces))
				errx(WORKLOAD_BROKEN, "no piece '%s'", argv[i]);

		struct bursar_span *span = pieces[at].is_scene ? NULL : begin(argv[i], 0);

		pieces[at].run();
		if (span)
			end(argv[i], span);
	}
	close(old_fd);
	return 0;
}

/*
 * span_random SEED STEPS exact|skips: threads nest spans and open and close fds at random, side by
 * side. Each span's leaks must be just those fds that its own thread has opened since it began and
 * still has. `skips` allows for a kernel that skips events. Prints how many it must have skipped,
 * at least, to explain the fds with no maker.
 */
#include <bursar.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "workload.h"

#define THREADS 3
#define DEPTH 5
#define FDS 12

struct walk {
	unsigned seed;
	long step;
	int depth;
	struct bursar_span *spans[DEPTH];
	long began[DEPTH];
	int fds[FDS];
	long opened[FDS]; /* the step; 0 while it is closed */
	/* A skipped open is missing from every span around it: count the worst of a nest. */
	uint64_t missing, skipped;
};

static long steps;
static bool skips;
static atomic_long opens_begun, opens_done;

static void begin(struct walk *walk)
{
	struct bursar_span_options options = BURSAR_INIT(options);

	options.settle_ns = 1;
	opens_begun++; /* the span's socket */
	if (bursar_span_begin("random", &options, &walk->spans[walk->depth]))
		errx(WORKLOAD_BROKEN, "%s", bursar_error());
	opens_done++;
	walk->began[walk->depth++] = walk->step;
}

static void end(struct walk *walk)
{
	struct bursar_result result = BURSAR_INIT(result);
	uint64_t expected = 0;
	long done_before = opens_done;

	if (bursar_span_end(walk->spans[--walk->depth], &result))
		errx(WORKLOAD_BROKEN, "%s", bursar_error());
	for (int i = 0; i < FDS; i++)
		expected += walk->opened[i] > walk->began[walk->depth];
	/* With no time to settle, another thread's open may be seen before its event. */
	bool in_doubt = strstr(result.text, "without a known maker");
	bool may_doubt = skips || opens_begun != done_before;
	enum bursar_verdict clean = in_doubt ? BURSAR_INCOMPLETE : BURSAR_OK;

	if (result.leaks > expected || (result.leaks < expected && !(skips && in_doubt)) ||
	    (in_doubt && !may_doubt) || result.verdict != (result.leaks ? BURSAR_LEAK : clean))
		errx(1, "step %ld: expected %ju leaks, got %ju\n%s", walk->step,
		     (uintmax_t)expected, (uintmax_t)result.leaks, result.text);
	if (expected - result.leaks > walk->missing)
		walk->missing = expected - result.leaks;
	if (!walk->depth) {
		walk->skipped += walk->missing;
		walk->missing = 0;
	}
}

/* The same file is the harder case, but one that is closed and opened unseen keeps its maker. */
static int open_one(void)
{
	opens_begun++;

	int fd = (int)TRY(skips ? memfd_create("random", 0) : open("/dev/null", O_RDONLY));

	opens_done++;
	return fd;
}

static void toggle(struct walk *walk, int index)
{
	if (walk->opened[index])
		close(walk->fds[index]);
	else
		walk->fds[index] = open_one();
	walk->opened[index] = walk->opened[index] ? 0 : walk->step;
}

static void *wander(void *argument)
{
	struct walk *walk = argument;

	for (walk->step = 1; walk->step <= steps; walk->step++) {
		int choice = rand_r(&walk->seed) % 4;

		/* A span that is alone would get the blame for an fd whose event was skipped. */
		if ((skips && !walk->depth) || (choice == 0 && walk->depth < DEPTH))
			begin(walk);
		else if (choice == 1 && walk->depth)
			end(walk);
		else
			toggle(walk, rand_r(&walk->seed) % FDS);
	}
	while (walk->depth)
		end(walk);
	return NULL;
}

int main(int argc, char **argv)
{
	static struct walk walks[THREADS];
	pthread_t threads[THREADS];
	uint64_t skipped = 0;

	if (argc != 4)
		errx(WORKLOAD_BROKEN, "usage: span_random SEED STEPS exact|skips");
	skips = !strcmp(argv[3], "skips");
	steps = strtol(argv[2], NULL, 10);
	for (int i = 0; i < THREADS; i++) {
		walks[i].seed = THREADS * strtoul(argv[1], NULL, 10) + i;
		threads[i] = start_thread(wander, &walks[i]);
	}
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		skipped += walks[i].skipped;
	}
	printf("%ju\n", (uintmax_t)skipped);
	return 0;
}

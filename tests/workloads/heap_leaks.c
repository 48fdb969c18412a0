/*
 * heap_leaks WAY BYTES SEED [BESIDE [ROUNDS]]: a worker for `bursar soak --send`. Each iteration
 * leaks BYTES in that way, somewhere among ROUNDS (1) times eight short-lived allocations. BESIDE
 * is something that keeps far more for a while, and is no leak. The tests find a line by its LEAK
 * comment. Answers go to ANSWER_FD, if that is set.
 */
#include <sys/mman.h>

#include "workload.h"

#define PAGE 4096L
#define QUEUE_SLOTS 96
#define CACHE_SLOTS 32
#define BATCH_SLOTS 24

static void *volatile kept;
static const char *way, *beside;
static size_t bytes;
static long rounds, iteration;

static bool is(const char *text, const char *expected)
{
	return !strcmp(text, expected);
}

static void *written(void *block, size_t size)
{
	if (!block || block == MAP_FAILED)
		err(WORKLOAD_BROKEN, "no memory");
	kept = memset(block, 1, size);
	return block;
}

FRAME static char *map(size_t size)
{
	return mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Keeps the middle of a larger mapping, as code that wants an alignment does. */
FRAME static void leak_mapping()
{
	char *start = map(bytes + 2 * PAGE); /* LEAK mmap */

	TRY(munmap(start, PAGE));
	TRY(munmap(start + PAGE + bytes, PAGE));
	written(start + PAGE, bytes);
}

FRAME static void churn_mappings()
{
	char *start = written(map(5 * PAGE), 5 * PAGE);

	TRY(munmap(start + 2 * PAGE, PAGE));
	TRY(munmap(start, 5 * PAGE));
	TRY(munmap(mremap(map(PAGE), PAGE, 64 * PAGE, MREMAP_MAYMOVE), 64 * PAGE));
}

FRAME static void append()
{
	static char *array;
	static size_t used, room;

	if (used + bytes > room) {
		room = 2 * room + bytes;
		kept = realloc(array, room); /* LEAK append */
		array = kept;
	}
	written(array + used, bytes);
	used += bytes;
}

FRAME static void *leak(void *unused)
{
	static char text[PAGE];
	void *block = nullptr;

	if (is(way, "malloc") || is(way, "paths") || (is(way, "rarely") && iteration % 50 == 0)) {
		block = malloc(bytes); /* LEAK malloc */
	} else if (is(way, "thread")) {
		block = calloc(bytes / 4, 4); /* LEAK thread */
	} else if (is(way, "realloc")) {
		block = realloc(written(malloc(8), 8), bytes); /* LEAK realloc */
	} else if (is(way, "posix_memalign")) {
		errno = posix_memalign(&block, 32, bytes); /* LEAK posix_memalign */
	} else if (is(way, "strdup")) {
		block = strdup(memset(text, 'x', bytes - 1)); /* LEAK strdup */
	} else {
		if (is(way, "mmap"))
			leak_mapping();
		if (is(way, "append"))
			append();
		return unused;
	}
	return written(block, bytes);
}

/* Comes to the leak by one of 2^depth stacks. */
FRAME static void descend(int depth) // NOLINT(misc-no-recursion)
{
	if (!depth) {
		leak(nullptr);
	} else if (random() % 2) {
		descend(depth - 1);
		kept = &way;
	} else {
		descend(depth - 1);
		kept = &beside;
	}
}

static size_t some_size()
{
	return 8 + random() % (8 << random() % 8);
}

FRAME static void churn(bool leaks)
{
	void *blocks[] = {
		written(malloc(some_size()), 8),
		written(malloc(bytes), 8),
		written(calloc(1, some_size()), 8),
		written(strdup("a short-lived string"), 8),
		written(realloc(written(malloc(8), 8), some_size()), 8),
		written(aligned_alloc(16, 64), 8),
		written(malloc(some_size()), 8),
	};
	size_t turn = random() % COUNT(blocks);

	for (size_t i = 0; i < COUNT(blocks); i++) {
		if (leaks && i == turn && is(way, "thread"))
			pthread_join(start_thread(leak, nullptr), nullptr);
		else if (leaks && i == turn)
			descend(is(way, "paths") ? 14 : 0);
		free(blocks[(i + turn) % COUNT(blocks)]);
	}
}

FRAME static void keep_for_a_while()
{
	static void *slots[QUEUE_SLOTS];
	size_t slot = is(beside, "queue")   ? iteration % QUEUE_SLOTS
		      : is(beside, "cache") ? random() % CACHE_SLOTS
					    : iteration % BATCH_SLOTS;

	for (size_t i = 0; is(beside, "batch") && !slot && i < BATCH_SLOTS; i++) {
		free(slots[i]);
		slots[i] = nullptr;
	}
	free(slots[slot]);
	slots[slot] = written(malloc(1000), 1000);
}

int main(int argc, char **argv)
{
	int answers = (int)number(getenv("ANSWER_FD") ?: "1");
	char line[64];

	if (argc < 4)
		errx(WORKLOAD_BROKEN, "expected WAY BYTES SEED [BESIDE [ROUNDS]]");
	way = argv[1];
	bytes = number(argv[2]);
	srandom(number(argv[3]));
	beside = argc > 4 ? argv[4] : "nothing";
	rounds = argc > 5 ? number(argv[5]) : 1;
	for (; fgets(line, sizeof(line), stdin); iteration++) {
		for (long round = 0; round < rounds; round++)
			churn(round == rounds / 2);
		if (is(beside, "mappings"))
			churn_mappings();
		else if (!is(beside, "nothing"))
			keep_for_a_while();
		TRY(write(answers, "ok\n", 3));
	}
	return 0;
}

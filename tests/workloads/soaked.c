/*
 * A worker for `bursar soak`. With no arguments it reads the name of a scenario from each line of
 * stdin, and answers. With `ITERATIONS NAME...` it soaks those scenarios itself, through libbursar.
 */
#include <bursar.h>
#include <fcntl.h>

#include "workload.h"

#define CACHE_SLOTS 512

static void *volatile kept;
static int64_t objects;

static void *touched(size_t size)
{
	kept = malloc(size);
	if (!kept)
		err(WORKLOAD_BROKEN, "malloc");
	return memset(kept, 1, size);
}

static void *park(void *unused)
{
	sleep_ms(LIFETIME_MS);
	return unused;
}

static int iterate(void *name)
{
	static void *cache[CACHE_SLOTS];
	static int steps;
	size_t slot = random() % CACHE_SLOTS;

	if (!strcmp(name, "leak"))
		touched(16);
	else if (!strcmp(name, "cache"))
		cache[slot] = cache[slot] ?: touched(4096);
	else if (!strcmp(name, "step"))
		free(touched(++steps == 500 ? (touched(8 << 20), 1) : 1));
	else if (!strcmp(name, "fds"))
		TRY(open("/dev/null", O_RDONLY));
	else if (!strcmp(name, "threads"))
		start_thread(park, NULL);
	else if (!strcmp(name, "objects"))
		objects++;
	else if (!strcmp(name, "hang"))
		park(NULL);
	else if (!strcmp(name, "crash"))
		_exit(3);
	else
		return strcmp(name, "clean") != 0;
	return 0;
}

static int64_t read_objects(void *unused)
{
	(void)unused;
	return objects;
}

int main(int argc, char **argv)
{
	const struct bursar_gauge gauge = { .name = "objects", .read = read_objects };
	struct bursar_soak_options options = BURSAR_INIT(options);
	struct bursar_result result = BURSAR_INIT(result);
	char line[64];

	srandom(getpid());
	while (argc == 1 && fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		if (iterate(line))
			puts("error: no such scenario");
		else
			printf("ok gauge=objects:%lld\n", (long long)objects);
		fflush(stdout);
	}
	options.gauges = &gauge;
	options.gauge_count = 1;
	for (int i = 2; i < argc; i++) {
		options.iterations = number(argv[1]);
		if (bursar_soak(argv[i], &options, iterate, argv[i], &result))
			errx(WORKLOAD_BROKEN, "%s", bursar_error());
		printf("%s: verdict %d\n%s", argv[i], result.verdict, result.text);
	}
	return 0;
}

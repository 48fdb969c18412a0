/* Times user/symbols: `make bench-symbols`, or give executables to time their classification. */
#include <fcntl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "capture.h"

#define REPEATS 5000

static double microseconds_since(uint64_t start)
{
	return (double)(now_ns() - start) / MICROSECOND;
}

static void time_stacks(struct world *world, const char *fixture)
{
	struct raw_stack stack = capture_fixture(world, fixture, NULL, SYS_getppid);
	uint64_t start = now_ns();
	auto_stack struct stack *frames = world_name(world, &stack);
	double first = microseconds_since(start);

	start = now_ns();
	for (int i = 0; i < REPEATS; i++)
		stack_put(world_name(world, &stack));
	printf("%s: %zu frames, first %.0f us, then %.1f us each\n", fixture, frames->frames.count,
	       first, microseconds_since(start) / REPEATS);
}

static void time_classification(struct world *world, const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint64_t start = now_ns();
	const char *name = symbols_instrumentation(world->symbols, fd).name;

	printf("%s: %s, %.0f us\n", path, name ? name : "plain", microseconds_since(start));
}

int main(int argc, char **argv)
{
	void *world;

	world_new(&world);
	time_stacks(world, "gcc-dwarf5");
	time_stacks(world, "go-stripped");
	for (int i = 1; i < argc; i++)
		time_classification(world, argv[i]);
	return world_free(&world);
}

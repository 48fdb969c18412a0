/* Reaches getppid(), where the tests stop it, by the way that its argument names. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

static volatile int sink;

OWN_FRAME void leaf(void)
{
	sink += getppid(); /* @leaf */
}

static inline __attribute__((always_inline)) void inlined(void)
{
	leaf(); /* @inlined */
	sink++;
}

/* An array of variable size makes the caller's frame depend on bp. */
OWN_FRAME void middle(int size)
{
	volatile char array[size];

	array[0] = 1;
	inlined(); /* @middle */
	sink += array[0];
}

OWN_FRAME void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		leaf();
	sink++;
}

static void handler(int number)
{
	leaf(); /* @handler */
	sink += number;
}

static void *idle(void *argument)
{
	return argument;
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* Lazy binding, a callback from libc and the vdso, between two stops. */
OWN_FRAME void tour(void)
{
	int numbers[] = { 3, 1, 2 };
	struct timespec now;

	sink += getppid();
	qsort(numbers, 3, sizeof(int), compare);
	clock_gettime(CLOCK_MONOTONIC, &now);
	middle(numbers[2]);
	sink++;
}

OWN_FRAME void run_generated(const char *code, size_t size)
{
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, size);
	((void (*)(void (*)(void)))page)(leaf); /* @run_generated */
	sink++;
}

int main(int argc, char **argv)
{
	/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret. Then the same without the mov. */
	static const char framed[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
	static const char frameless[] = "\x55\xff\xd7\x5d\xc3";
	const char *way = argc > 1 ? argv[1] : "";
	pthread_t thread;

	signal(SIGUSR1, handler);
	if (!strcmp(way, "signal"))
		kill(getpid(), SIGUSR1); /* @kill */
	else if (!strcmp(way, "thread"))
		pthread_create(&thread, NULL, idle, NULL); /* @thread */
	else if (!strcmp(way, "deep"))
		recurse(100);
	else if (!strcmp(way, "tour"))
		tour();
	else if (!strcmp(way, "framed"))
		run_generated(framed, sizeof(framed));
	else if (!strcmp(way, "frameless"))
		run_generated(frameless, sizeof(frameless));
	else
		middle(argc); /* @main */
	return sink == 1;
}

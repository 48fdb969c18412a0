/*
 * What a child does between its fork and its exit, with no exec that succeeds:
 *
 *	forked exec|execat	prepares for an exec, which fails
 *	forked goes-on		the same, and then opens /dev/zero
 *	forked stays		prepares, and tries no exec
 *	forked maps N		makes and removes 40,000 shared mappings, among which N stay
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "workload.h"

static size_t page;

static void *sleep_for_ever(void *)
{
	sleep_ms(LIFETIME_MS);
	return nullptr;
}

FRAME static void *map_page(void *address)
{
	return (void *)TRY((long)mmap(address, page, PROT_READ,
				      MAP_SHARED | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1,
				      0));
}

FRAME static void keep_page(void *address)
{
	map_page(address);
}

static void churn_mappings(long kept)
{
	constexpr long total = 40000;
	char *space = (char *)TRY((long)mmap(nullptr, 2 * total * page, PROT_NONE,
					     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	/* Each has an address of its own, so every one needs a place for its origin. */
	for (long i = 0; i < total; i++) {
		if (i * kept / total != (i + 1) * kept / total)
			keep_page(space + 2 * i * page);
		else
			TRY(munmap(map_page(space + 2 * i * page), page));
	}
}

static void fail_to_exec(const char *how)
{
	char *const argv[] = { "/no/such/program", nullptr };
	int ends[2];

	TRY(pipe(ends));
	map_page(nullptr);
	start_thread(sleep_for_ever, nullptr);
	if (!strcmp(how, "execat"))
		syscall(SYS_execveat, AT_FDCWD, argv[0], argv, environ, 0);
	else if (strcmp(how, "stays") != 0)
		execv(argv[0], argv);
	if (!strcmp(how, "goes-on"))
		TRY(open("/dev/zero", O_RDONLY));
}

int main(int argc, char **argv)
{
	int status;

	if (argc < 2)
		errx(WORKLOAD_BROKEN, "what should the child do?");
	page = getpagesize();

	void *inherited = map_page(nullptr);

	if (!TRY(fork())) {
		if (!strcmp(argv[1], "maps"))
			churn_mappings(number(argv[2]));
		else
			fail_to_exec(argv[1]);
		_exit(0);
	}
	TRY(wait(&status));
	TRY(munmap(inherited, page));
	return status ? WORKLOAD_BROKEN : 0;
}

/*
 * Reads, writes and maps as the steps on its command line say, from left to right. Sizes are in
 * MiB, and the steps work on the fd that was opened last:
 *
 *	scribe open out write 20 memfd cache map 50 hang
 */
#include <bursar.h>
#include <fcntl.h>
#include <liburing.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>

#include "workload.h"

constexpr long PAGE = 4096;
constexpr long MIB = 1024 * 1024;

alignas(PAGE) static char buffer[MIB];
static char **next, *mapping;
static long mapping_bytes;
static int fd = -1;
static struct bursar_span *span;

static char *word(void)
{
	if (!*next)
		errx(WORKLOAD_BROKEN, "a step lacks an argument");
	return *next++;
}

static long size(void)
{
	return number(word()) * MIB;
}

static void *map(long bytes, int flags, int file)
{
	void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, file, 0);

	if (memory == MAP_FAILED)
		err(WORKLOAD_BROKEN, "mmap");
	return memory;
}

static void touch(volatile char *memory, long bytes)
{
	for (long at = 0; at < bytes; at += PAGE)
		memory[at] = 1;
}

static void step_open(void)
{
	fd = TRY(open(word(), O_RDWR | O_CREAT, 0666));
}

static void step_direct(void)
{
	fd = TRY(open(word(), O_RDWR | O_CREAT | O_DIRECT, 0666));
}

static void step_memfd(void)
{
	fd = TRY(memfd_create(word(), 0));
}

static void step_close(void)
{
	TRY(close(fd));
}

static void *drain(void *end)
{
	static char bytes[MIB];

	while (read((int)(intptr_t)end, bytes, MIB) > 0)
		;
	return nullptr;
}

static void step_pipe(void)
{
	int ends[2];

	TRY(pipe(ends));
	start_thread(drain, (void *)(intptr_t)ends[0]);
	fd = ends[1];
}

static void step_socket(void)
{
	int ends[2];

	TRY(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	start_thread(drain, (void *)(intptr_t)ends[0]);
	fd = ends[1];
}

FRAME static void step_write(void)
{
	for (long left = size(); left > 0;)
		left -= TRY(write(fd, buffer, MIB));
}

static void step_read(void)
{
	for (long left = size(); left > 0; left -= MIB)
		TRY(read(fd, buffer, MIB));
}

/* In one call, from pages that take no memory. */
FRAME static void step_once(void)
{
	long bytes = size();

	TRY(write(fd, map(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1), bytes));
}

/* One byte in each MiB. */
static void step_sparse(void)
{
	for (long at = size(); at > 0; at -= MIB)
		TRY(pwrite(fd, buffer, 1, at));
}

/* commit N: rewrites a byte and syncs it, that many times. */
static void step_commit(void)
{
	for (long times = number(word()); times > 0; times--) {
		TRY(fdatasync(fd));
		TRY(pwrite(fd, buffer, 1, 0));
	}
}

/* From another file, inside the kernel. */
FRAME static void step_copy(void)
{
	int from = TRY(open("source", O_RDWR | O_CREAT, 0666));

	TRY(write(from, buffer, MIB));
	for (long left = size(); left > 0;)
		left -= TRY(copy_file_range(from, &(off_t){}, fd, nullptr, MIB, 0));
}

FRAME static void step_reserve(void)
{
	TRY(fallocate(fd, 0, 0, size()));
}

static void step_truncate(void)
{
	TRY(ftruncate(fd, size()));
}

/* A worker makes the calls. */
static void step_uring(void)
{
	struct io_uring ring;
	struct io_uring_cqe *completion;

	errno = -io_uring_queue_init(1, &ring, IORING_SETUP_SQPOLL);
	if (errno)
		err(WORKLOAD_BROKEN, "io_uring");
	for (long at = 0, bytes = size(); at < bytes; at += MIB) {
		io_uring_prep_write(io_uring_get_sqe(&ring), fd, buffer, MIB, at);
		TRY(io_uring_submit(&ring));
		while (io_uring_peek_cqe(&ring, &completion))
			sleep_ms(1);
		TRY(completion->res);
		io_uring_cqe_seen(&ring, completion);
	}
}

FRAME static void step_map(void)
{
	mapping_bytes = size();
	TRY(ftruncate(fd, mapping_bytes));
	touch(mapping = map(mapping_bytes, MAP_SHARED, fd), mapping_bytes);
}

static void step_unmap(void)
{
	TRY(munmap(mapping, mapping_bytes));
}

static void step_remap(void)
{
	for (long times = number(word()); times > 0; times--) {
		step_unmap();
		touch(mapping = map(mapping_bytes, MAP_SHARED, fd), mapping_bytes);
	}
}

static void step_allocate(void)
{
	long bytes = size();

	touch(map(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1), bytes);
}

/* A System V segment, of which only one page stays mapped. It goes with the process. */
static void step_segment(void)
{
	long bytes = size();
	int id = TRY(shmget(IPC_PRIVATE, bytes, 0600));
	char *memory = shmat(id, nullptr, 0);

	TRY(shmctl(id, IPC_RMID, nullptr));
	for (long at = bytes - PAGE; at > 0; at -= PAGE) {
		memory[at] = 1;
		TRY(munmap(memory + at, PAGE));
	}
}

static void step_sleep(void)
{
	sleep_ms(number(word()));
}

static void step_hang(void)
{
	sleep_ms(LIFETIME_MS);
}

static void step_mark(void)
{
	TRY(write(TRY(open(word(), O_WRONLY | O_CREAT | O_APPEND, 0666)), "\n", 1));
}

static void step_await(void)
{
	const char *path = word();

	for (int ms = 0; access(path, F_OK) && ms < LIFETIME_MS; ms += 10)
		sleep_ms(10);
}

/* begin NAME OPTION: a span of this thread. */
static void step_begin(void)
{
	const char *name = word(), *more[] = { word(), nullptr };
	struct bursar_span_options options = { sizeof(options), .leaks = "none", .more = more };

	if (bursar_span_begin(name, &options, &span))
		errx(WORKLOAD_BROKEN, "%s", bursar_error());
}

static void step_end(void)
{
	struct bursar_result result = BURSAR_INIT(result);

	if (bursar_span_end(span, &result))
		errx(WORKLOAD_BROKEN, "%s", bursar_error());
}

/* Writes, then reads back from storage by a call and through a mapping. */
static void *churn(void *seed)
{
	unsigned state = (uintptr_t)seed;
	int file = TRY(open(".", O_RDWR | O_TMPFILE, 0600));
	long bytes = 1 + rand_r(&state) % MIB;
	char piece[PAGE];

	TRY(write(file, buffer, bytes));
	TRY(fdatasync(file));
	posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
	touch(map(bytes, MAP_PRIVATE, file), bytes);
	for (int reads = rand_r(&state) % 50; reads > 0; reads--)
		TRY(pread(file, piece, rand_r(&state) % PAGE, rand_r(&state) % bytes));
	return nullptr;
}

/* random SEED: on this thread and on some others, which end first. */
static void step_random(void)
{
	uintptr_t seed = number(word());
	pthread_t threads[4];

	for (size_t i = 0; i < seed % COUNT(threads); i++)
		threads[i] = start_thread(churn, (void *)(100 * seed + i));
	churn((void *)seed);
	for (size_t i = 0; i < seed % COUNT(threads); i++)
		pthread_join(threads[i], nullptr);
}

/* children N: four at a time, each of which adds a little to the file. */
static void step_children(void)
{
	long count = number(word());

	for (long i = 0; i < count + 4; i++) {
		if (i >= 4)
			reap(-1);
		if (i >= count || TRY(fork()))
			continue;
		TRY(write(fd, buffer, 1 + i % 5000));
		TRY(pread(fd, buffer, 1 + i % 3000, 0));
		touch(buffer, i % 8 * PAGE);
		_exit(0);
	}
}

static long long io_field(pid_t pid, const char *key)
{
	char path[64], text[512] = "\n";

	snprintf(path, sizeof(path), "/proc/%d/io", pid);
	TRY(read(TRY(open(path, O_RDONLY)), text + 1, sizeof(text) - 2));

	const char *line = strstr(text, key);

	if (!line)
		errx(WORKLOAD_BROKEN, "%s lacks a line", path);
	return strtoll(line + strlen(key), nullptr, 10);
}

/* A child does the remaining steps. Prints what /proc and wait4() have for it once it is dead. */
static void step_measure(void)
{
	pid_t child = TRY(fork());
	struct rusage usage;
	int status;

	if (!child)
		return;
	TRY(waitid(P_PID, child, &(siginfo_t){}, WEXITED | WNOWAIT));
	printf("{\"parent\": %d, \"counters\": {\"read_bytes\": %lld, \"written_bytes\": %lld, "
	       "\"storage_read_bytes\": %lld, \"storage_written_bytes\": %lld, ",
	       getpid(), io_field(child, "\nrchar:"), io_field(child, "\nwchar:"),
	       io_field(child, "\nread_bytes:"), io_field(child, "\nwrite_bytes:"));
	TRY(wait4(child, &status, 0, &usage));
	printf("\"minor_faults\": %ld, \"major_faults\": %ld}}\n", usage.ru_minflt,
	       usage.ru_majflt);
	exit(status ? WORKLOAD_BROKEN : 0);
}

#define STEP(name) { #name, step_##name }

static const struct {
	const char *name;
	void (*take)(void);
} steps[] = {
	STEP(open),	STEP(direct),	STEP(memfd),  STEP(close),    STEP(pipe),    STEP(socket),
	STEP(write),	STEP(read),	STEP(once),   STEP(sparse),   STEP(commit),  STEP(copy),
	STEP(reserve),	STEP(truncate), STEP(uring),  STEP(map),      STEP(unmap),   STEP(remap),
	STEP(allocate), STEP(segment),	STEP(sleep),  STEP(hang),     STEP(mark),    STEP(await),
	STEP(begin),	STEP(end),	STEP(random), STEP(children), STEP(measure),
};

int main(int, char **argv)
{
	for (next = argv + 1; *next;) {
		const char *name = word();
		size_t i = 0;

		while (i < COUNT(steps) && strcmp(steps[i].name, name) != 0)
			i++;
		if (i == COUNT(steps))
			errx(WORKLOAD_BROKEN, "there is no step '%s'", name);
		steps[i].take();
	}
}

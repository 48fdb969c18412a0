/* The helper's confinement, hostile files, and the detection of sanitizers. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "symbols/capture.h"
#include "symbols/helper.h"
#include "symbols/names.h"
#include "symbols/protocol.h"
#include "symbols/sandbox.h"

#define HIGH_FD 200

static void sanitizers_are_told_from_plain_programs(void **state)
{
	static const struct {
		const char *path, *name;
		int scale;
	} cases[] = {
		{ FIXTURES "gcc-asan", "AddressSanitizer", 3 },
		{ FIXTURES "gcc-asan-static", "AddressSanitizer", 3 },
		{ FIXTURES "clang-asan", "AddressSanitizer", 3 },
		{ FIXTURES "gcc-tsan", "ThreadSanitizer", 10 },
		{ FIXTURES "gcc-tsan-static", "ThreadSanitizer", 10 },
		{ FIXTURES "clang-tsan", "ThreadSanitizer", 10 },
		{ FIXTURES "clang-msan", "MemorySanitizer", 4 },
		{ FIXTURES "go-race", "Go race detector", 10 },
		{ FIXTURES "clang-ubsan", "plain", 1 },
		{ FIXTURES "go-stripped", "plain", 1 },
		{ FIXTURES "gcc-static", "plain", 1 },
		{ FIXTURES "mentions", "plain", 1 },
		{ "Makefile", "plain", 1 },
		{ "/dev/null", "plain", 1 },
	};
	struct world *world = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_close int fd = open(cases[i].path, O_RDONLY | O_CLOEXEC);
		struct instrumentation found = symbols_instrumentation(world->symbols, fd);

		print_message("# %s\n", cases[i].path);
		assert_true(fd >= 0);
		assert_string_equal(found.name ? found.name : "plain", cases[i].name);
		assert_true(found.scale == cases[i].scale);
	}
}

static void symbols_read_as_they_were_written(void **state)
{
	static const char *const cases[][2] = {
		{ "open@@GLIBC_2.2.5", "open" },
		{ "parse.constprop.0.isra.0", "parse" },
		{ "_ZN4shop4Till4openEi.cold", "shop::Till::open" },
		{ "_ZN3std2fs4File4open17h0123456789abcdefE.llvm.42", "std::fs::File::open" },
		{ "_RNvCs1234_4shop4open", "shop::open" },
		{ "f", "f" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_free char *name = name_readable(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
}

/* Puts `bytes` in place of the stack's executable, under a new id. */
static int replace_executable(struct world *world, struct raw_stack *stack, const char *bytes,
			      size_t size)
{
	int fd = memfd_create("executable", MFD_CLOEXEC);

	assert_int_equal(write(fd, bytes, size), size);
	stack->modules[0].file = world->files.count;
	*vec_push(&world->files) = (struct known_file){ must(strdup("/replaced")), fd };
	return fd;
}

static char *read_executable(const struct world *world, const struct raw_stack *stack, size_t *size)
{
	return must(procfs_read(AT_FDCWD, world->files.items[stack->modules[0].file].path, size));
}

static void assert_answer(struct world *world, const struct raw_stack *stack,
			  struct stack *expected)
{
	auto_stack struct stack *frames = world_name(world, stack);

	assert_non_null(frames);
	assert_int_equal(frames->frames.count, expected->frames.count);
	vec_foreach(frame, &frames->frames) {
		const struct frame *other = &expected->frames.items[frame - frames->frames.items];

		assert_string_equal(frame->function ?: "", other->function ?: "");
		assert_string_equal(frame->file ?: "", other->file ?: "");
		assert_string_equal(frame->module ?: "", other->module ?: "");
		assert_int_equal(frame->line, other->line);
		assert_int_equal(frame->offset, other->offset);
	}
}

static void damaged_files_spoil_no_other_answer(void **state)
{
	static const char *const builds[] = { "gcc-dwarf5", "clang-dwarf5", "go-stripped" };
	struct world *world = *state;

	srandom(1);
	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		struct raw_stack good = capture_fixture(world, builds[i], nullptr, SYS_getppid);
		auto_stack struct stack *expected = world_name(world, &good);

		/* More rounds than the helper keeps files, so that it has to drop some. */
		for (int round = 0; round < 80; round++) {
			struct raw_stack bad = good;
			size_t size;
			auto_free char *bytes = read_executable(world, &good, &size);

			for (size_t hits = size / (round % 2 ? 50 : 1000); hits; hits--)
				bytes[random() % size] = (char)random();

			int fd = replace_executable(world, &bad, bytes,
						    round % 4 ? size : random() % size);

			stack_put(world_name(world, &bad));
			assert_null(symbols_instrumentation(world->symbols, fd).name);
			close(take_fd(&world->files.items[bad.modules[0].file].fd));
		}
		assert_answer(world, &good, expected);
	}
}

static void names_stay_text(void **state)
{
	struct world *world = *state;
	struct raw_stack stack = capture_fixture(world, "gcc-no-debug", nullptr, SYS_getppid);
	size_t size;
	auto_free char *bytes = read_executable(world, &stack, &size);

	memcpy(must(memmem(bytes, size, "leaf", 5)), "\x1b[m\xff", 5);
	replace_executable(world, &stack, bytes, size);

	auto_stack struct stack *frames = world_name(world, &stack);

	assert_string_equal(frames->frames.items[1].function, "\\x1b[m\\xff");
}

static void a_crash_costs_one_answer(void **state)
{
	struct world *world = *state;
	struct raw_stack good = capture_fixture(world, "gcc-dwarf5", nullptr, SYS_getppid),
			 bad = good;
	auto_stack struct stack *expected = world_name(world, &good);
	size_t size;
	auto_free char *bytes = read_executable(world, &good, &size);
	int fd = replace_executable(world, &bad, bytes, size);

	/* The helper has the file mapped, so the next new address in it is a SIGBUS. */
	stack_put(world_name(world, &bad));
	assert_int_equal(ftruncate(fd, 0), 0);
	bad.ip = bad.modules[0].start + 300;
	assert_null(world_name(world, &bad));
	assert_answer(world, &good, expected);
}

/* Answers each request with the status of what a helper must not be able to do. */
static void serve_probes(int channel)
{
	for (;;) {
		void *shared;
		int fd;

		if (message_receive(channel, &shared, sizeof(shared), &fd, 0) <= 0)
			return;

		int able = (open("/dev/null", O_RDONLY) >= 0) |
			   (socket(AF_UNIX, SOCK_STREAM, 0) >= 0) << 1 |
			   (fcntl(STDERR_FILENO, F_GETFD) >= 0) << 2 |
			   (fcntl(HIGH_FD, F_GETFD) >= 0) << 3 |
			   (shared && !mprotect(shared, 1, PROT_READ)) << 4 |
			   (syscall(SYS_getppid) >= 0) << 5;

		message_send(channel, &able, sizeof(able), -1);
	}
}

static int probe(struct helper *helper, void *shared)
{
	int able;

	if (helper_request(helper, &shared, sizeof(shared), -1) ||
	    helper_receive(helper, &able, sizeof(able)) != sizeof(able))
		return -1;
	return able;
}

#define PROBER { .name = "probes", .timeout_ns = 10 * SECOND }

static void the_helper_has_no_privileges(void **state)
{
	struct helper helper = PROBER;
	/* Far from where the helper's own mappings can fall. */
	void *shared = mmap((void *)(1UL << 45), 1, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	auto_close int high = dup2(STDERR_FILENO, HIGH_FD);

	(void)state;
	assert_int_equal(high, HIGH_FD);
	assert_int_equal(probe(&helper, shared), 0);

	auto_close int dir = procfs_open(helper.pid);
	auto_free char *status = must(procfs_read(dir, "status", nullptr));

	assert_non_null(strstr(status, "CapPrm:\t0000000000000000\nCapEff:\t0000000000000000"));
	assert_int_equal(procfs_field(status, "NoNewPrivs:"), 1);
	assert_int_equal(procfs_field(status, "Uid:"), getuid() ? getuid() : 65534);
	helper_stop(&helper);
	munmap(shared, 1);
}

/* Run by root, this is uid 0 without CAP_SETUID. */
static void a_helper_that_keeps_its_uid_is_confined_too(void **state)
{
	int status;

	(void)state;
	if (fork() == 0) {
		struct helper helper = PROBER;
		int able = cap_set_proc(cap_init()) || probe(&helper, nullptr);

		helper_stop(&helper);
		_exit(able);
	}
	assert_true(wait(&status) > 0);
	assert_int_equal(status, 0);
}

static void the_helper_dies_with_its_parent(void **state)
{
	int status;

	(void)state;
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	pid_t parent = fork();

	if (parent == 0) {
		struct helper helper = PROBER;

		/* Stopped, it cannot see its socket close. */
		_exit(probe(&helper, nullptr) || kill(helper.pid, SIGSTOP));
	}
	assert_int_equal(waitpid(parent, &status, 0), parent);
	assert_int_equal(status, 0);
	assert_true(wait(&status) > 0);
	assert_int_equal(status, SIGKILL);
}

static void only_sigkill_ends_the_helper_and_then_it_is_replaced(void **state)
{
	struct helper helper = PROBER;
	siginfo_t info;

	(void)state;
	assert_int_equal(probe(&helper, nullptr), 0);

	pid_t first = helper.pid;

	kill(first, SIGINT);
	kill(first, SIGTSTP);
	kill(first, SIGHUP);
	assert_int_equal(probe(&helper, nullptr), 0);
	assert_int_equal(helper.pid, first);
	kill(first, SIGKILL);
	waitid(P_PID, first, &info, WEXITED | WNOWAIT);
	assert_int_equal(probe(&helper, nullptr), 0);
	assert_int_not_equal(helper.pid, first);
	helper_stop(&helper);
	assert_int_equal(waitpid(-1, nullptr, WNOHANG), -1);
}

static void serve_by_spinning(int channel)
{
	for (volatile int forever = channel; forever;)
		;
}

static void serve_by_sleeping(int channel)
{
	char byte;
	int fd;

	while (message_receive(channel, &byte, 1, &fd, 0) > 0)
		;
}

static void a_helper_that_spins_or_sleeps_is_given_up(void **state)
{
	const char *const ways[] = { "spinning", "sleeping" };
	char byte = 0;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		struct helper helper = { .name = ways[i], .timeout_ns = 100 * MILLISECOND };

		assert_int_equal(helper_request(&helper, &byte, 1, -1), 0);
		assert_int_equal(helper_receive(&helper, &byte, 1), -ETIMEDOUT);
		helper_stop(&helper);
	}
}

static void serve_if_asked(const char *name, void (*serve)(int))
{
	if (strcmp(program_invocation_name, name) != 0)
		return;
	if (!sandbox_enter(name))
		serve(SANDBOX_SOCKET);
	_exit(0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(sanitizers_are_told_from_plain_programs),
		cmocka_unit_test(symbols_read_as_they_were_written),
		TEST(damaged_files_spoil_no_other_answer),
		TEST(names_stay_text),
		TEST(a_crash_costs_one_answer),
		cmocka_unit_test(the_helper_has_no_privileges),
		cmocka_unit_test(a_helper_that_keeps_its_uid_is_confined_too),
		cmocka_unit_test(the_helper_dies_with_its_parent),
		cmocka_unit_test(only_sigkill_ends_the_helper_and_then_it_is_replaced),
		cmocka_unit_test(a_helper_that_spins_or_sleeps_is_given_up),
	};

	serve_if_asked("probes", serve_probes);
	serve_if_asked("spinning", serve_by_spinning);
	serve_if_asked("sleeping", serve_by_sleeping);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

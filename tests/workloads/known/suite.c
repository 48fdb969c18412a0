/*
 * A suite with old leaks, which known.bats copies, edits and builds. Each argument is a test to run
 * in a span, or NAME=VALUE: an option of the spans after it. Verdicts go to stdout.
 */
#include <bursar.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int open_null(void)
{
	return open("/dev/null", O_RDONLY);
}

static int shared_log(void)
{
	static int fd;

	return fd = fd ?: open("/dev/zero", O_RDONLY);
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

static void *linger(void *unused)
{
	usleep(50000);
	return unused;
}

static void test_clean(void)
{
	close(open_null());
}

static void test_direct(void)
{
	open("/dev/null", O_RDONLY);
	if (getenv("SECOND"))
		open("/dev/null", O_WRONLY);
}

static void test_loop(void)
{
	for (long i = strtol(getenv("LOOPS") ?: "2", nullptr, 10); i--;)
		open("/dev/null", O_RDONLY);
}

static void test_new(void)
{
	open("/dev/null", O_RDONLY);
}

static void test_helper(void)
{
	open_null();
}

static void test_new_caller(void)
{
	open_null();
}

static void test_log_a(void)
{
	shared_log();
}

static void test_log_b(void)
{
	shared_log();
}

static void test_thread(void)
{
	pthread_create(&(pthread_t){ 0 }, nullptr, idle, nullptr);
}

static void test_late(void)
{
	pthread_create(&(pthread_t){ 0 }, nullptr, linger, nullptr);
}

static const struct test {
	const char *name;
	void (*run)(void);
} tests[] = {
	{ "clean", test_clean },
	{ "direct", test_direct },
	{ "loop", test_loop },
	{ "new", test_new },
	{ "helper", test_helper },
	{ "new_caller", test_new_caller },
	{ "log_a", test_log_a },
	{ "log_b", test_log_b },
	{ "thread", test_thread },
	{ "late", test_late },
	{},
};

static void run(const struct test *test, const char *option)
{
	struct bursar_span_options options = BURSAR_INIT(options);
	struct bursar_result result = BURSAR_INIT(result);
	struct bursar_span *span;

	options.more = (const char *const[]){ option, nullptr };
	if (bursar_span_begin(test->name, &options, &span))
		errx(2, "%s", bursar_error());
	test->run();
	if (bursar_span_end(span, &result))
		errx(2, "%s", bursar_error());
	printf("%s %s\n", test->name, result.verdict == BURSAR_OK ? "passed" : "FAILED");
}

int main(int, char **argv)
{
	const char *option = nullptr;

	while (*++argv) {
		if (strchr(*argv, '='))
			option = *argv;
		for (const struct test *test = tests; test->name; test++)
			if (!strcmp(test->name, *argv))
				run(test, option);
	}
	return 0;
}

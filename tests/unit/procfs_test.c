#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/procfs.h"
#include "testing.h"

/* The folder still opens, but newer kernels refuse to stat it. */
TEST(a_process_that_has_gone_lists_no_fds)
{
	pid_t child = fork();

	assert_true(child >= 0);
	if (!child)
		_exit(pause());

	auto_close int dir = procfs_open(child);
	auto_close int fds = openat(dir, "fd", O_RDONLY | O_DIRECTORY);

	kill(child, SIGKILL);
	assert_int_equal(waitpid(child, nullptr, 0), child);
	assert_true(fds >= 0);

	auto_closedir DIR *folder = procfs_list(fds, ".");

	assert_true(!folder || !procfs_next_number(folder));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_process_that_has_gone_lists_no_fds),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

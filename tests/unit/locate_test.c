/* A mapped file is opened only if its path still leads to that very file. */
#include <sys/mman.h>
#include <sys/stat.h>

#include "testing.h"

#include "kernel/locate.h"

static bool is_found(int fd, dev_t other_device, ino_t other_inode, off_t other_size)
{
	auto_free char *path = format_string("/proc/self/fd/%d", fd);
	struct stat status;

	assert_int_equal(fstat(fd, &status), 0);

	struct mapped_file file = { .device = status.st_dev + other_device,
				    .inode = status.st_ino + other_inode,
				    .size = status.st_size + other_size,
				    .pid = getpid(),
				    .path = path,
				    .within = "/none",
				    .fd = NOT_LOOKED_FOR };
	auto_close int found = mapped_file_fd(&file);

	return found >= 0;
}

TEST(device_inode_and_size_must_all_agree)
{
	auto_close int fd = memfd_create("program", MFD_CLOEXEC);

	assert_true(is_found(fd, 0, 0, 0));
	assert_false(is_found(fd, 1, 0, 0));
	assert_false(is_found(fd, 0, 1, 0));
	assert_false(is_found(fd, 0, 0, 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		device_inode_and_size_must_all_agree) };

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

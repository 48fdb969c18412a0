/* What happens to a folder between outputs_open() and outputs_write() is the workload's doing. */
#include "views.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/procfs.h"
#include "view/outputs.h"

#define MEBIBYTE (1024 * 1024)

static void put_file(const char *path, const char *text)
{
	auto_fclose FILE *file = must(fopen(path, "we"));

	fputs(text, file);
}

static int enter_folder(void **state)
{
	char *folder = must(strdup("/tmp/bursar-outputs-XXXXXX"));

	*state = folder;
	unsetenv("GITHUB_ACTIONS");
	if (!mkdtemp(folder) || chdir(folder) || mkdir("out", 0755) || mkdir("other", 0755))
		return -1;
	put_file("other/r.json", "precious");
	return 0;
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *walk)
{
	(void)file, (void)type, (void)walk;
	return remove(path);
}

static int leave_folder(void **state)
{
	auto_free char *folder = *state;

	return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void assert_holds(const char *path, const char *part)
{
	auto_free char *text = must(procfs_read(AT_FDCWD, path, nullptr));

	assert_has(text, part);
}

static struct outputs *open_json(const char *path)
{
	struct options options = { .quiet = true, .output[FORMAT_JSON] = (char *)path };
	struct outputs *outputs;

	assert_int_equal(outputs_open(&outputs, &options), 0);
	return outputs;
}

static int finish(struct outputs *outputs)
{
	json_auto_t *report = leaky_report(100, 100);
	int error = outputs_write(outputs, report);

	outputs_free(outputs);
	return error;
}

static void a_symlink_is_replaced_whenever_it_was_planted(void **state)
{
	(void)state;
	assert_int_equal(symlink("../other/r.json", "out/early.json"), 0);

	struct outputs *early = open_json("out/early.json"), *late = open_json("out/late.json");

	assert_int_equal(symlink("../other/r.json", "out/late.json"), 0);
	assert_int_equal(finish(early), 0);
	assert_int_equal(finish(late), 0);
	assert_holds("out/early.json", "verdict");
	assert_holds("out/late.json", "verdict");
	assert_holds("other/r.json", "precious");
}

static void a_swapped_folder_redirects_nothing(void **state)
{
	struct outputs *outputs = open_json("out/r.json");

	(void)state;
	assert_int_equal(rename("out", "moved") || symlink("other", "out"), 0);
	assert_int_equal(finish(outputs), 0);
	assert_holds("moved/r.json", "verdict");
	assert_holds("other/r.json", "precious");
}

static void a_folder_made_anew_gets_the_report_but_a_symlink_does_not(void **state)
{
	struct outputs *outputs = open_json("out/r.json");

	(void)state;
	assert_int_equal(rmdir("out") || mkdir("out", 0755), 0);
	assert_int_equal(finish(outputs), 0);
	assert_holds("out/r.json", "verdict");

	outputs = open_json("out/r.json");
	assert_int_equal(unlink("out/r.json") || rmdir("out") || symlink("other", "out"), 0);
	assert_int_equal(finish(outputs), -ENOENT);
	assert_holds("other/r.json", "precious");
}

static void a_failed_write_keeps_the_old_file_and_leaves_nothing(void **state)
{
	struct outputs *outputs = open_json("other/r.json");
	struct rlimit before;
	glob_t found;

	(void)state;
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1000, before.rlim_max });

	int error = finish(outputs);

	setrlimit(RLIMIT_FSIZE, &before);
	assert_int_equal(error, -EFBIG);
	assert_holds("other/r.json", "precious");
	assert_int_equal(glob("other/.[!.]*", 0, nullptr, &found), GLOB_NOMATCH);
}

static void one_failure_stops_no_other_output(void **state)
{
	struct options options = { .quiet = true };
	struct outputs *outputs;
	int ends[2];

	(void)state;
	assert_int_equal(pipe(ends), 0);

	auto_free char *path = format_string("/dev/fd/%d", ends[1]);

	options.output[FORMAT_JSON] = path;
	options.output[FORMAT_HTML] = "r.html";
	assert_int_equal(outputs_open(&outputs, &options), 0);
	close(ends[0]);
	close(ends[1]);
	assert_int_equal(finish(outputs), -EPIPE);
	assert_has(failure(), path);
	assert_holds("r.html", "</html>");
}

/* Runs as a step on GitHub Actions whose summary already holds `used` bytes. */
static off_t summarise(off_t used)
{
	struct options options = {};
	struct outputs *outputs;
	struct stat summary;
	auto_close int real_stderr = dup(STDERR_FILENO), log = creat("log", 0644);

	put_file("summary", "");
	assert_int_equal(truncate("summary", used), 0);
	setenv("GITHUB_ACTIONS", "true", 1);
	setenv("GITHUB_WORKSPACE", "/src", 1);
	setenv("GITHUB_STEP_SUMMARY", "summary", 1);
	assert_int_equal(outputs_open(&outputs, &options), 0);
	dup2(log, STDERR_FILENO);

	int error = finish(outputs);

	dup2(real_stderr, STDERR_FILENO);
	assert_int_equal(error, 0);
	assert_int_equal(stat("summary", &summary), 0);
	return summary.st_size;
}

static void the_step_summary_stays_within_its_limit(void **state)
{
	off_t whole = summarise(0);

	(void)state;
	assert_holds("summary", "## bursar: leaks found");
	assert_holds("log", "\n::error file=a.c,line=1,");
	assert_int_equal(summarise(MEBIBYTE - whole), MEBIBYTE);
	assert_in_range(summarise(MEBIBYTE - whole + 1), MEBIBYTE - 200, MEBIBYTE);
	for (off_t room = 0; room < 300; room += 7)
		assert_in_range(summarise(MEBIBYTE - room), MEBIBYTE - room, MEBIBYTE);
}

#define in_folder(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		in_folder(a_symlink_is_replaced_whenever_it_was_planted),
		in_folder(a_swapped_folder_redirects_nothing),
		in_folder(a_folder_made_anew_gets_the_report_but_a_symlink_does_not),
		in_folder(a_failed_write_keeps_the_old_file_and_leaves_nothing),
		in_folder(one_failure_stops_no_other_output),
		in_folder(the_step_summary_stays_within_its_limit),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

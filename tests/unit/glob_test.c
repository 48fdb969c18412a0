#include "testing.h"

#include "base/glob.h"

#define EXPECT(glob, ...)                                                                   \
	do {                                                                                \
		const struct {                                                              \
			const char *pattern, *text;                                         \
			bool matches;                                                       \
		} rows[] = { __VA_ARGS__ };                                                 \
		for (size_t i = 0; i < ARRAY_SIZE(rows); i++)                               \
			assert_that(glob(rows[i].pattern, rows[i].text) == rows[i].matches, \
				    "'%s' against '%s'\n", rows[i].pattern, rows[i].text);  \
	} while (0)

TEST(files_match_by_name_or_by_whole_folders)
{
	EXPECT(glob_file, { "app", "/bin/app", true }, { "app", "/bin/myapp", false },
	       { "app", "/app/x", false }, { "*.test", "/tmp/a.test (deleted)", true },
	       { "bin/app", "/usr/bin/app", true }, { "bin/app", "/usr/sbin/app", false },
	       { "./build/*", "/w/build/t/x", true }, { "build/", "/w/build/t/x", true },
	       { "build/", "/w/builder/x", false }, { "/bin/app", "/usr/bin/app", false });
}

TEST(functions_match_without_their_decoration)
{
	EXPECT(glob_function, { "open", "db::Journal::open(char const*)", true },
	       { "Journal::open", "db::Journal::open", true }, { "open", "reopen", false },
	       { "Close", "net.(*Conn).Close", true },
	       { "(*Conn).Close", "net.(*Conn).Close", true },
	       { "f", "(anonymous namespace)::f(int)", true }, { "load", "load.constprop.0", true },
	       { "fopen", "fopen@@GLIBC_2.2.5", true }, { "db", "db::open", false });
}

TEST(names_and_arguments)
{
	EXPECT(glob_comm, { "a-very-long-thread-name", "a-very-long-thr", true },
	       { "worker-1", "worker", false });
	EXPECT(glob_text, { "pipe:[12]", "pipe:[12]", true }, { "a*z", "a/b/z", true });
	EXPECT(glob_argument, { "GradleDaemon", "org.gradle.GradleDaemon", true },
	       { "serve.py", "/srv/serve.py", true }, { "sccache", "CC=/bin/sccache", false },
	       { "py", "/srv/serve.py", false });
}

static bool plainly_matches(const char *pattern, const char *text)
{
	if (*pattern == '*')
		return plainly_matches(pattern + 1, text) ||
		       (*text && plainly_matches(pattern, text + 1));
	if (!*pattern || !*text)
		return *pattern == *text;
	return (*pattern == '?' || *pattern == *text) && plainly_matches(pattern + 1, text + 1);
}

TEST(the_shortcut_never_changes_the_answer)
{
	unsigned seed = 1, matches = 0;

	for (int round = 0; round < 50000; round++) {
		char pattern[8] = "", text[8] = "";

		for (int n = rand_r(&seed) % 7; n--;)
			pattern[n] = "ab/.**?"[rand_r(&seed) % 7];
		for (int n = rand_r(&seed) % 7; n--;)
			text[n] = "aab/."[rand_r(&seed) % 5];
		assert_that(glob_text(pattern, text) == plainly_matches(pattern, text),
			    "'%s' against '%s'\n", pattern, text);
		matches += glob_text(pattern, text);
	}
	assert_in_range(matches, 2500, 47500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_match_by_name_or_by_whole_folders),
		cmocka_unit_test(functions_match_without_their_decoration),
		cmocka_unit_test(names_and_arguments),
		cmocka_unit_test(the_shortcut_never_changes_the_answer),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

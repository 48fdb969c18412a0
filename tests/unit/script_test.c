#include "testing.h"

#include "base/script.h"

/* Splits at spaces, in place. */
static void split(char *line, char **argv)
{
	while ((*argv++ = strsep(&line, " ")))
		;
}

TEST(the_script_is_found_and_an_options_value_is_not)
{
	static const char *const rows[][2] = {
		{ "/usr/bin/python3.11 -u worker.py SECRET", "worker.py" },
		{ "python3 -W ignore -Xdev -X utf8 w.py", "w.py" },
		{ "python3 -m pytest -k SECRET", "-m pytest" },
		{ "python3.13t -Bmhttp.server", "-m http.server" },
		{ "python3 -Wmodule w.py", "w.py" },
		{ "python3 w.py -m SECRET", "w.py" },
		{ "python3 -uc SECRET x.py", "" },
		{ "python3 - SECRET", "" },
		{ "python3 -m", "" },
		{ "python3 --unknown SECRET", "" },
		{ "bash -euo pipefail ci.sh SECRET", "ci.sh" },
		{ "bash --noprofile --norc -e -- ci.sh", "ci.sh" },
		{ "-bash -lc SECRET", "" },
		{ "sh -s SECRET", "" },
		{ "sh -e -c SECRET", "" },
		{ "ssh SECRET", "" },
		{ "java -Dkey=SECRET -cp a.jar:b.jar com.example.Main SECRET", "com.example.Main" },
		{ "java --add-opens a/b=c @options -ea -jar app.jar SECRET", "app.jar" },
		{ "java -p mods -m app/app.Main", "app/app.Main" },
		{ "java --unknown SECRET Main", "" },
		{ "node -r setup.js --max-old-space-size=99 x.js SECRET", "x.js" },
		{ "node --test a.test.mjs", "a.test.mjs" },
		{ "node /usr/bin/npm SECRET", "/usr/bin/npm" },
		{ "node --unknown SECRET", "" },
		{ "node -e SECRET x.js", "" },
		{ "node --eval=1 SECRET", "" },
		{ "perl -w -Ilib -MTest::More t/a.t", "t/a.t" },
		{ "perl -lne SECRET", "" },
		{ "cc1 -quiet -imultiarch x86_64 -D K=SECRET.c foo.c -dumpbase a-foo.c", "foo.c" },
		{ "x86_64-linux-gnu-g++-12 -o out.s -S src/a.cpp", "src/a.cpp" },
		{ "clang -cc1 -main-file-name a.c -x c src/a.c", "src/a.c" },
		{ "gcc a.o -o SECRET", "" },
		{ "curl -u SECRET x.py", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		auto_free char *line = must(strdup(rows[i][0]));
		char *argv[16];

		split(line, argv);

		auto_free char *script = script_of(argv);

		assert_that(!strcmp(script ?: "", rows[i][1]), "'%s' gave '%s'\n", rows[i][0],
			    script ?: "");
	}
}

TEST(a_brief_line_shows_that_arguments_were_left_out)
{
	static const char *const rows[][2] = {
		{ "./tests", "./tests" },
		{ "make TOKEN=SECRET", "make ..." },
		{ "python3 -m pytest", "python3 -m pytest" },
		{ "python3 -u w.py", "python3 w.py ..." },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		auto_free char *line = must(strdup(rows[i][0]));
		char *argv[16];

		split(line, argv);

		auto_free char *brief = command_line_brief(argv);

		assert_string_equal(brief, rows[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_script_is_found_and_an_options_value_is_not),
		cmocka_unit_test(a_brief_line_shows_that_arguments_were_left_out),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

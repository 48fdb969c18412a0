#include "base/script.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/memory.h"

/* Each member is a pattern for fnmatch() with FNM_EXTMATCH, or nullptr to match nothing. */
struct syntax {
	const char *program;
	const char *valued;    /* options whose value is the next argument */
	const char *no_script; /* options after which the operands are not a script */
	const char *plain;     /* options that are known to leave the next argument alone */
	const char *file;      /* what is a script even after an unknown option */
	bool any_operand;      /* the file need not be the first operand */
};

#define VERSION "*([-0-9.])"
#define PYTHON_FLAGS "-*([bBdEiIOPqRsSuvx])"

/* clang-format off */
static const struct syntax syntaxes[] = {
	{ "@(python|pypy)" VERSION "?([dt])",
	  .valued = "@(" PYTHON_FLAGS "[WX]|--check-hash-based-pycs)",
	  .no_script = PYTHON_FLAGS "c*",
	  .plain = PYTHON_FLAGS "?([WX]*)" },
	{ "?(-)?(ba|da|a|k|mk|z)sh",
	  .valued = "@([-+]*([a-zA-Z])[oO]|--rcfile|--init-file)",
	  .no_script = "[-+]*([a-zA-Z])[cs]*",
	  .plain = "@([-+]+([a-zA-Z])|--norc|--noprofile|--posix|--login)" },
	{ "java",
	  .valued = "@(-cp|-classpath|-p|--source|--@(class|module|upgrade-module)-path|"
		    "--add-@(opens|exports|reads|modules)|--@(patch-module|limit-modules)|"
		    "--enable-native-access)",
	  .plain = "@(-[!-]*|@*|--module|--enable-preview)" },
	{ "node?(js)",
	  .valued = "@(-r|-C|--require|--import|--?(experimental-)loader|--conditions|--title|"
		    "--test-reporter?(-destination)|--test-@(name|skip)-pattern|--env-file)",
	  .no_script = "@(-e|-p|-pe|--@(eval|print|run)?(=*))",
	  .file = "*.?([cm])[jt]s" },
	{ "@(perl|ruby)" VERSION,
	  .valued = "-[Ir]",
	  .no_script = "-*([a-zA-HJ-LN-Z0-9])[eE]*",
	  .plain = "-@(+([wWTtlnpas])|[IMmr]?*)",
	  .file = "*.@(pl|t|rb)" },
	{ "@(cc1?(plus|obj)|f951|?(*-)@(cc|gcc|[cg]++|clang?(++)|gfortran|as)" VERSION "|rustc|javac)",
	  .valued = "-@(o|D|M[FTQ]|include|dumpbase?(-ext)|main-file-name)",
	  .file = "*.@([cCsSmi]|cc|cpp|cxx|ii|mm|f|f90|rs|java)",
	  .any_operand = true },
};
/* clang-format on */

static bool matches(const char *pattern, const char *text)
{
	errno = 0;

	bool found = pattern && !fnmatch(pattern, text, FNM_EXTMATCH);

	/* It allocates, and would take a failure for a mismatch. */
	if (errno == ENOMEM)
		out_of_memory();
	return found;
}

static char *find_script(const struct syntax *syntax, char *const *argv)
{
	bool may_be_value = false, python = syntax == syntaxes;

	for (; *argv; argv++) {
		const char *word = *argv;

		if (!strcmp(word, "-") || matches(syntax->no_script, word))
			return nullptr;
		if (python && matches(PYTHON_FLAGS "m*", word)) {
			const char *module = strchr(word, 'm')[1] ? strchr(word, 'm') + 1 : argv[1];

			return module ? format_string("-m %s", module) : nullptr;
		}
		if (matches(syntax->valued, word)) {
			argv += argv[1] != nullptr;
			may_be_value = false;
		} else if (*word && strchr("-+@", *word)) {
			may_be_value = !strchr(word, '=') && strcmp(word, "--") != 0 &&
				       !matches(syntax->plain, word);
		} else if (matches(syntax->file, word)) {
			return must(strdup(word));
		} else if (!syntax->any_operand) {
			return may_be_value || !*word ? nullptr : must(strdup(word));
		}
	}
	return nullptr;
}

char *script_of(char *const *argv)
{
	for (size_t i = 0; *argv && i < ARRAY_SIZE(syntaxes); i++)
		if (matches(syntaxes[i].program, basename(*argv)))
			return find_script(&syntaxes[i], argv + 1);
	return nullptr;
}

char **arguments_split(const char *bytes, size_t length)
{
	VEC(char *) argv = {};

	for (const char *at = bytes, *end; length && (end = memchr(at, 0, bytes + length - at));
	     at = end + 1)
		*vec_push(&argv) = (char *)at;
	*vec_push(&argv) = nullptr;
	return argv.items;
}

static void put_word(FILE *out, const char *word)
{
	if (*word && !word[strcspn(word, " \t\n'\"\\$`;&|<>()*?#")]) {
		fputs(word, out);
		return;
	}
	fputc('\'', out);
	for (; *word; word++)
		fprintf(out, *word == '\'' ? "'\\%c'" : "%c", *word);
	fputc('\'', out);
}

char *command_line(char *const *argv)
{
	char *line;
	FILE *out = open_text(&line);

	for (char *const *word = argv; *word; word++) {
		fputs(word == argv ? "" : " ", out);
		put_word(out, *word);
	}
	fclose(out);
	return line;
}

char *command_line_brief(char *const *argv)
{
	auto_free char *script = script_of(argv);
	bool is_module = script && !strncmp(script, "-m ", 3);
	char *kept[] = { argv[0], is_module ? "-m" : script, is_module ? script + 3 : nullptr,
			 nullptr };
	auto_free char *brief = command_line(kept), *whole = command_line(argv);

	return format_string("%s%s", brief, strcmp(brief, whole) != 0 ? " ..." : "");
}

#include "base/glob.h"

#include <fnmatch.h>
#include <string.h>

#include "base/memory.h"

#define COMM_LENGTH 15

/* Thousands of stacks meet every rule, and this spares nearly all of them the fnmatch(). */
static bool may_occur(const char *pattern, const char *text)
{
	const char *literal = pattern + strspn(pattern, "*?");

	return memmem(text, strlen(text), literal, strcspn(literal, "*?[\\"));
}

bool glob_text(const char *pattern, const char *text)
{
	return may_occur(pattern, text) && (!strcmp(pattern, text) || !fnmatch(pattern, text, 0));
}

/* The whole of `text`, or what follows any of the separators in it. */
static bool glob_tail(const char *pattern, const char *text, const char *separators)
{
	if (*pattern == '*')
		return glob_text(pattern, text);
	while (!glob_text(pattern, text)) {
		text = strpbrk(text, separators);
		if (!text)
			return false;
		text++;
	}
	return true;
}

bool glob_file(const char *pattern, const char *path)
{
	while (!strncmp(pattern, "./", 2) || !strncmp(pattern, "../", 3))
		pattern = strchr(pattern, '/') + 1;
	if (!may_occur(pattern, path))
		return false;

	auto_free char *name = must(strdup(path));
	char *deleted = strstr(name, " (deleted)");
	const char *slash = strrchr(pattern, '/');

	if (deleted && !strcmp(deleted, " (deleted)"))
		*deleted = '\0';
	if (!slash)
		return glob_text(pattern, basename(name));

	auto_free char *whole = format_string("%s%s", pattern, slash[1] ? "" : "*");

	return *pattern == '/' ? glob_text(whole, name) : glob_tail(whole, name, "/");
}

bool glob_comm(const char *pattern, const char *comm)
{
	return glob_text(pattern, comm) ||
	       (strlen(comm) == COMM_LENGTH && !strncmp(pattern, comm, COMM_LENGTH));
}

char *function_stem(const char *function)
{
	static const char *const suffixes[] = { ".constprop.", ".isra.", ".part.",     ".cold",
						".abi0",       ".llvm.", ".lto_priv.", "@" };

	char *name = must(strdup(function));

	/* Not parameters: Go's "net.(*Conn).Close" and C++'s "(anonymous namespace)::f". */
	for (char *at = name; *at; at++)
		if (*at == '(' && at > name && !strchr(".:", at[-1])) {
			*at = '\0';
			break;
		}
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		char *suffix = strstr(name, suffixes[i]);

		if (suffix)
			*suffix = '\0';
	}
	return name;
}

bool glob_function(const char *pattern, const char *function)
{
	if (!may_occur(pattern, function))
		return false;
	if (glob_text(pattern, function))
		return true;

	auto_free char *name = function_stem(function);

	return glob_tail(pattern, name, ":./");
}

bool glob_argument(const char *pattern, const char *argument)
{
	/* "make CC=/usr/bin/sccache" mentions the daemon, and is not it. */
	if (*argument == '-' || strchr(argument, '='))
		return !strcmp(pattern, argument);
	return glob_tail(pattern, argument, strchr(argument, '/') ? "/" : ".");
}

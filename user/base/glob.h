/* How a pattern that someone typed meets a path, a name or a function. `*` matches slashes too. */
#pragma once

/* The whole of `text`. Text that equals the pattern matches, so "pipe:[12]" needs no escapes. */
bool glob_text(const char *pattern, const char *text);

/*
 * Without a slash, the file's name; with one, the path from the root or from any folder on it;
 * with one at the end, all below that folder. The kernel's " (deleted)" is left out.
 */
bool glob_file(const char *pattern, const char *path);

/* A task's name, which the kernel cuts at 15 bytes. */
bool glob_comm(const char *pattern, const char *comm);

/* Without its parameters and a compiler's suffix. The caller frees it. */
char *function_stem(const char *function);
/* A function, with or without its namespace or package, parameters and compiler suffix. */
bool glob_function(const char *pattern, const char *function);

/* One word of a command line: the whole, a script's file name, or a class without its package. */
bool glob_argument(const char *pattern, const char *argument);

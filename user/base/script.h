/* Which of a program's arguments tells it apart from others of its name. */
#pragma once

#include <stddef.h>

/*
 * The script, module, class or source file in a list of arguments that ends with nullptr, such as
 * "worker.py" or "-m pytest". nullptr if there is none, or if it could as well be an option's
 * value, which may be a secret. The caller frees it.
 */
char *script_of(char *const *argv);

/* Arguments that each end in a NUL, as a list that points into them. The caller frees the list. */
char **arguments_split(const char *bytes, size_t length);

/* All the arguments, quoted as for a shell. */
char *command_line(char *const *argv);
/* The program and its script, with "..." after them if there are other arguments. */
char *command_line_brief(char *const *argv);

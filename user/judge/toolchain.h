/*
 * The programs that a build runs and that run none of the user's tests within themselves. They
 * leave the closing of their files to the kernel, and no user can mend that.
 */
#pragma once

struct tool_group {
	const char *what;
	const char *path;  /* a file pattern: for the programs, or with `names` for their folder */
	const char *names; /* between spaces, with no target or version; or nullptr */
};

/* Ends with a row of nulls. */
extern const struct tool_group toolchain[];

/* `exe` is an executable's path, with its links resolved. */
bool is_toolchain(const char *exe);

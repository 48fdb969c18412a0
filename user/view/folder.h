/* Finding a folder as root, along a path that other users may have tampered with. */
#pragma once

#include <sys/stat.h>

/*
 * An O_PATH fd, or a negative errno. A symlink is followed only if it belongs to root, to us, or
 * to the owner of the folder that it leads to.
 */
int folder_open(const char *path);

/*
 * The same for an absolute path, following no symlink at all. What is missing of it is made, with
 * the owner and mode of `like`.
 */
int folder_remake(const char *path, const struct stat *like);

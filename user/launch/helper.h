/* For the processes that bursar forks to stay beside the command. */
#pragma once

/*
 * Closes all fds but two, so that whoever reads the command's output to its end does not wait for
 * us. From here on ps shows `name`, and after it `argument` (or nullptr) if there is room for it.
 */
void helper_become(const char *name, const char *argument, int fd, int other_fd);

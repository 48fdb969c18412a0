/* Whom the command runs as. */
#pragma once

#include <sys/types.h>

struct identity {
	bool changes;
	uid_t uid;
	gid_t gid;
	char *name, *home; /* nullptr for a number that has no entry */
};

/* `user` is a name, a number, or nullptr for whoever invoked sudo, if anyone did. */
int identity_find(struct identity *identity, const char *user);
/* In the command's process. Returns 0 or an errno. */
int identity_assume(const struct identity *identity);
void identity_free(struct identity *identity);

/* What the agent's policy can tell processes apart by. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct facts {
	uid_t uid;	    /* the real one */
	bool one_uid;	    /* the effective and the saved one are the same */
	pid_t self, parent; /* as the mounted /proc numbers them */
	uint64_t born_ns;   /* on now_ns()'s clock, rounded down to a tick */
	unsigned pid_depth; /* how many PID namespaces number it */
	char *comm;
	char *program; /* argv[0]; empty for a kernel thread or a zombie */
	char *exe;     /* nullptr if we may not look */
	char *line;    /* all the arguments, with spaces between them */
	char *cgroups; /* the text of /proc/PID/cgroup */
};

/* `dir` is the process's folder in /proc. Returns false if it has gone. */
bool facts_read(struct facts *facts, int dir);
void facts_free(struct facts *facts);

/* Whether it is, in any hierarchy, in a cgroup that matches or below one. */
bool facts_in_cgroup(const struct facts *facts, const char *pattern);
/* The longest path by which it is, or nullptr. The caller frees it. */
char *facts_cgroup(const struct facts *facts, const char *pattern);
/* A pattern with a space meets the whole command line; any other, the program or its name. */
bool facts_run_command(const struct facts *facts, const char *pattern);

/* Whether the process behind a pidfd still runs, so that its PID has been its own all along. */
bool pidfd_is_alive(int pidfd);

#define auto_facts __attribute__((cleanup(facts_free)))

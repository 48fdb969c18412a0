/* Something that can leak, such as an fd or a thread, whether the kernel listed it or /proc did. */
#pragma once

#include <stdint.h>

#include "base/intern.h"
#include "bpf/types.h"

struct stack;

/* A kind's bit in a set of kinds (enum leak_kind) is 1 << kind. */
enum resource_kind {
	RESOURCE_FD,
	RESOURCE_THREAD,
	RESOURCE_PROC,
	RESOURCE_MAP,
	HELD_KINDS, /* those of LEAK_HELD come first */
	RESOURCE_SHM = HELD_KINDS,
	RESOURCE_KINDS,
};

/* The members of a resource that only some kinds have. */
enum resource_field {
	HAS_CLOEXEC = 1 << 0,
	HAS_PATH = 1 << 1,
	HAS_PARENT_EXE = 1 << 2,
};

struct resource_class {
	const char *plural;	/* "fds": in --leaks, reports and metrics */
	const char *singular;	/* "fd": in rules */
	const char *noun;	/* "shared mapping": in sentences */
	const char *number_key; /* what a report calls `number`; nullptr if the kind has none */
	const char *type_key;	/* likewise for `type` */
	unsigned fields;	/* enum resource_field */
	bool left_by_parent;	/* it is the leak of `parent_exe` */
};

extern const struct resource_class resource_classes[RESOURCE_KINDS];

/* The kinds that an account also counts, whether or not leaks are checked. */
struct counter_class {
	enum resource_kind kind;
	const char *made_key, *verb; /* for how many were made: in reports, and in sentences */
	const char *metric, *help;   /* of how many a watch has now */
};

extern const struct counter_class counter_classes[LEVEL_COUNT];

#define for_each_kind(kind) for (enum resource_kind kind = 0; kind < RESOURCE_KINDS; kind++)

/* What is unknown is nullptr or 0. */
struct resource {
	uint8_t kind; /* enum resource_kind */
	bool cloexec : 1;
	bool hidden : 1;  /* another user's: a set keeps no pid, tid, name, path or stack */
	bool in_go : 1;	  /* its process runs Go; set only where there are no stacks to show that */
	bool shared : 1;  /* another fd, in any process, has the same open file */
	bool at_exit : 1; /* its process exited with it, and was not merely looked at */
	uint16_t invocation; /* the low bits, which tell its process from an earlier one of that PID
			      */
	uint32_t pid;
	uint64_t number; /* the fd, the tid, or a size in bytes */
	uint64_t age_ns;
	const char *type; /* of an fd: "file", "socket", ...; of a process: "alive" or "zombie" */
	const char *comm, *script, *exe, *parent_exe, *path;
	struct stack *stack;
};

/* Replaces its strings with the pool's copies. */
void resource_intern(struct resource *resource, struct string_pool *pool);

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What goes through the ring buffer: nothing per open or per switch. */
#pragma once

#include "python_types.h"
#include "stack_types.h"
#include "types.h"

enum event_type {
	EVENT_ANSWERED, /* these six are a bare head */
	EVENT_BREACH,
	EVENT_RSS_ALARM,
	EVENT_STALLED,
	EVENT_EMPTY,
	EVENT_ENTERED, /* a task came into a followed cgroup */
	EVENT_EXEC,    /* these four are a proc_event */
	EVENT_FINISHED,
	EVENT_ZOMBIE,
	EVENT_OOM_KILL,
	EVENT_FD, /* these four are a held_event */
	EVENT_MAPPING,
	EVENT_THREAD,
	EVENT_SHM,
	EVENT_ARGUMENTS,
	EVENT_WRITTEN_FILE, /* a file_event with its path and size, at a breach of BUDGET_WRITE */
	EVENT_EVIDENCE,
	EVENT_FILE, /* these four name an id that other records use */
	EVENT_CGROUP,
	EVENT_STACK,
	EVENT_PYTHON_CODE,
};

struct event_head {
	__u16 type;
	__u16 requested; /* an answer to an operation, not news of an exit */
	__u32 account;
};

#define NAMES_SIZE 4096
#define NAME_SIZE 256

/* The components of a path, last first, each ending in a NUL. Sent only as far as `length`. */
struct names {
	__u32 length;
	__u32 cut; /* the path's beginning did not fit */
	char bytes[NAMES_SIZE + NAME_SIZE];
};

struct proc_event {
	struct event_head head;
	struct proc proc;
};

struct arguments_event {
	struct event_head head;
	__u32 id; /* see proc.invocation */
	__u32 keep_all;
	struct names names; /* here the arguments, in their order; `cut` if they did not all fit */
};

struct socket_facts {
	__u16 family, type, state;
	__u16 local_port, remote_port;
	__u32 peer_pid;
	__u8 local[16], remote[16];
};

struct held_event {
	struct event_head head;
	__u32 pid, uid;
	__u32 number; /* the fd, the tid, or a System V id */
	char comm[COMM_SIZE];
	__u16 cloexec, shared; /* of an fd; see file_is_shared() */
	__u32 invocation;
	__u64 exe, maker_exe;
	__u64 time;
	struct origin origin;
	__u64 inode;
	__u32 magic, mode;
	union {
		struct socket_facts socket; /* a unix socket's address is in `names` */
		struct {
			__u64 start, end;
			__u32 device; /* in the kernel's encoding */
		} mapping;
		struct shm_facts shm; /* a file's path below /dev/shm is in `names` */
		__u32 has_returned;   /* of a thread: see THREAD_RETURNED */
	};
	struct names names;
};

/* The beginning of a held_event, which is all of it unless its path is long. */
struct spilled_event {
	__u64 words[56];
};

#define EVIDENCE_THREADS 256
#define EVIDENCE_NO_STACKS 1 /* a flag of the request, which then has room for more threads */
#define EVIDENCE_NO_STACKS_THREADS 2048

struct evidence_event {
	struct event_head head;
	__u32 thread; /* its slot */
	__u32 pid, tid;
	__u32 state;
	char comm[COMM_SIZE];
	__u64 stack;
	__s64 syscall; /* by its 64-bit number; -1 for none, or for a 32-bit one */
	__u64 args[4];
	__u64 ip, sp, bp;
};

struct file_event {
	struct event_head head;
	__u64 id;
	__u64 inode, size;
	__u32 device;	   /* in the kernel's encoding */
	__u32 pid;	   /* a process that has it mapped */
	__u32 path_length; /* of `names`: its path; the rest is its path within its file system */
	struct names names;
};

struct cgroup_event {
	struct event_head head;
	__u64 id;
	struct names names;
};

struct stack_event {
	struct event_head head;
	__u64 id;
	__u64 native; /* if not 0, this holds the Python frames that go with that stack */
	union {
		struct raw_stack raw;
		struct python_stack python;
	};
};

/* Sent only as far as the end of its parts. */
struct python_code_event {
	struct event_head head;
	__u64 id;
	struct python_code code;
};

#define STACKS_STORED 16384

/* A value of the `stacks` map. */
struct stored_stack {
	__s64 references;
	__u64 sent_at;
	struct stack_event event;
};

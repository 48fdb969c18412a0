/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The books. Accounts, threads, processes and fd tables live in arrays that the loader maps into
 * its memory. They refer to each other by slot, and slot 0 means none.
 */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#include "budget_types.h"
#include "counter_types.h"
#include "shm_types.h"
#include "stall_types.h"

#define MAX_DEPTH 8 /* of nested accounts */
#define ANY_OWNER 0xffffffffU

/* In rising order of precedence after ASLEEP: an account is in the highest state of any member. */
enum run_state {
	STATE_ASLEEP,
	STATE_STOPPED,
	STATE_IO,
	STATE_WAITING,
	STATE_RUNNING,
	STATE_COUNT,
	STATE_UNKNOWN = STATE_COUNT, /* a thread that is being adopted */
};

/* account.states holds the number of members in each state, so that one atomic add moves one. */
#define STATES_STOPPED_SHIFT 0
#define STATES_IO_SHIFT 16
#define STATES_WAITING_SHIFT 32
#define STATES_RUNNING_SHIFT 51

static inline enum run_state account_state(__u64 states)
{
	if (states >> STATES_RUNNING_SHIFT)
		return STATE_RUNNING;
	if (states >> STATES_WAITING_SHIFT)
		return STATE_WAITING;
	if (states >> STATES_IO_SHIFT)
		return STATE_IO;
	return states ? STATE_STOPPED : STATE_ASLEEP;
}

/*
 * Each change of an account's state adds its time to account.edges[from][to]; the time spent in a
 * state is then its exits less its entries, with no lock. The bias makes a reading that fell
 * between the two atomics so absurd that the reader can tell.
 */
#define EDGE_BIAS (1ULL << 56)

enum level_kind {
	LEVEL_FDS,
	LEVEL_THREADS,
	LEVEL_PROCS,
	LEVEL_COUNT,
};

/* A tally is how many were ever made and how many there are now, changed by one atomic add. */
#define TALLY_MADE (1LL << 24)

static inline __s64 tally_live(__u64 tally)
{
	return (__s64)(tally << 40) >> 40;
}

static inline __u64 tally_made(__u64 tally)
{
	return (tally - tally_live(tally)) / TALLY_MADE;
}

struct level {
	__u64 tally;
	__s64 peak;
	__s64 limit;
};

enum loss {
	LOST_TASKS,   /* a member could not be followed */
	LOST_FDS,     /* the ledger had no room */
	LOST_LEAKS,   /* a leak could not be sent */
	LOST_DETAILS, /* a row or an exec could not be sent */
	LOST_SKIPPED, /* the kernel did not run the hook for a task's creation, exec or exit */
	LOST_ANSWERS, /* a question to the kernel timed out */
	LOSS_COUNT,
};

/* An account has its parent's flags as well as its own, so no hook walks up to find them. */
enum account_flag {
	/* The low bits are enum leak_kind: what to report when a member exits. */
	ACCOUNT_FDS = 1 << 5,	  /* keep fd ledgers */
	ACCOUNT_ORIGINS = 1 << 6, /* and note who made each fd */
	ACCOUNT_STACKS = 1 << 7,  /* and from where */
	ACCOUNT_EXECS = 1 << 8,	  /* tell the loader of each exec */
	ACCOUNT_EXECS_AT_ONCE = 1 << 9,
	ACCOUNT_PLACES = 1 << 10, /* note parent, name and cgroup at exit and when adopting */
	ACCOUNT_ALL_ARGUMENTS = 1 << 11,
	ACCOUNT_WRITES = 1 << 13, /* judge writes to storage as they are made */
	ACCOUNT_MEMORY = 1 << 14, /* note what each fork inherits, and the files in memory */
	ACCOUNT_KILL_ON_OVERFLOW = 1 << 15, /* see untracked.bpf.c */
};

#define CULPRITS_BY_PID 64
#define CULPRITS_BY_NAME 32
#define CULPRITS (CULPRITS_BY_PID + CULPRITS_BY_NAME)
#define WAIT_BUCKETS 32 /* bucket N counts waits below 2^(N + 10) ns */

struct culprit {
	__u32 key;
	__u32 pid; /* 0 for several processes of one name, or one that we cannot see */
	__u32 uid;
	__u64 ns;
	__u64 cgroup;
	char comm[COMM_SIZE];
};

struct breach {
	__u64 at; /* written last */
	__u64 used;
	__u64 stack;
	__u32 pid, tid, uid, invocation;
	char comm[COMM_SIZE];
};

/* One process's memory in bytes, counted exactly. */
struct memory_use {
	__s64 resident, anonymous, swapped;
	__s64 touched; /* see account.touched_bytes */
};

/* With `proc`, a serial, it limits how far that process grows; else each one's anonymous memory. */
struct memory_limit {
	__u32 proc;
	__s64 from, bytes;
};

#define UNJUDGED_SETS 32
#define UNJUDGED_WAYS 4

struct account {
	/* Set by the loader. Times are on the monotonic clock; 0 is never, or no limit. */
	__u32 parent;
	__u32 serial; /* never reused, unlike the slot */
	__u32 flags;
	__u32 owner;	    /* signal only what this uid could, or ANY_OWNER */
	__u32 first_signal; /* 0 to record a breach and signal nothing */
	__u32 stop_budget;  /* the budget that stop_at stands for */
	__u32 quota;	    /* in shared_state.quotas; 0 for none */
	__u64 grace_ns;
	__u64 cpu_limit;
	__u64 write_limit;
	__u64 sample_from; /* from then on, keep a stack of each running thread for the hang report
			    */
	__u64 stop_at;
	__u64 freezes; /* members get STOP in place of any signal, while their stacks are read */
	__u64 kill_at; /* set once members are to be signalled: KILL from then on */
	struct memory_limit memory_limit;

	/* Written on every switch. */
	__u64 states;
	__s64 cpu_ns;
	__u64 wait_ns;
	__u64 worst_wait_ns;
	__u64 edges[STATE_COUNT][STATE_COUNT];
	__u64 waits[WAIT_BUCKETS];

	/* See progress.h. */
	__u64 work_ns;		       /* CPU time in bursts that are too long for a poll */
	__u64 evident_at, transfer_at; /* the last sign that a switch saw, and a syscall */

	struct level levels[LEVEL_COUNT];
	__s64 overcounted_bytes; /* see account_written() */
	__u64 reserved_bytes;	 /* by fallocate(), under ACCOUNT_WRITES */
	__u32 memory_files;	 /* how many it has: see memory_files.bpf.c */
	__u32 lost_memory_file;	 /* the map, which all accounts share, had no room for one */
	struct counters counters;
	__s64 fds_copied; /* came by fork or adoption, less those that went by exit */
	__s64 rss_pages, rss_peak;
	__s64 touched_bytes; /* only rises, by at least about as much as members add to their memory
			      */
	__s64 touched_alarm; /* wake the loader above this; cleared when it rings */
	__s64 memory_peak;   /* of what memory_limit limits; noted only near the limit and above */
	__s64 memory_judged; /* the touched_bytes of the process that was last judged */

	__u32 lineage[MAX_DEPTH]; /* its own slot and those above it, then zeros */
	__u64 signalled_from;	  /* processes born later are spared the first signal */
	__u32 exceeded;		  /* enum budget */
	__u32 lost[LOSS_COUNT];
	struct breach breach;

	__u64 blamed_ns, throttled_ns, idle_ns;
	__u64 throttled_by; /* a cgroup */
	struct culprit culprits[CULPRITS];

	struct account_stalls stalls;

	/* Set by the loader: executables whose fds need no stack in this account. */
	__u64 unjudged[UNJUDGED_SETS][UNJUDGED_WAYS];
};

/* What counts against cpu_limit. Reclaim is the price of a shortage of memory, not of the work. */
static inline __s64 budgeted_cpu_ns(const struct account *account)
{
	return account->cpu_ns - (__s64)account->stalls.sums.ns[STALL_RECLAIM_CPU];
}

/* Who made something, when and from where. */
struct origin {
	__u64 time;
	__u64 stack;
	__u32 made_in; /* the serial of the maker's account; 0 if the event was not seen */
	__u32 epoch;   /* of an fd: see fd_table.epoch */
};

enum thread_flag {
	THREAD_LEFT = 1 << 0,	     /* it is exiting, and no longer counted */
	THREAD_FINISHED = 1 << 1,    /* it will never run again */
	THREAD_KERNEL_MADE = 1 << 2, /* an io_uring worker */
	THREAD_BEFORE_EXEC = 1 << 3, /* its fds are still those of whoever launched it */
	THREAD_JOINING =
		1 << 4, /* it runs while its books are being opened: hooks leave it alone */
	THREAD_RETURNED = 1 << 5, /* it had left its last Python frame when it was killed */
	THREAD_OUT_OF_PLAY = THREAD_FINISHED | THREAD_JOINING,
};

struct io_counts {
	__u64 written, writes, disk_bytes;
};

struct thread {
	__u64 task; /* a kernel address, never shown; 0 in a free slot */
	__u32 slot;
	__u32 account; /* the loader may change it at any time */
	__u32 booked;  /* the account that counts its state; follows `account` at its next hook */
	__u32 proc, table;
	__u32 state, flags;
	__u64 since;	      /* when it entered its state */
	__u64 runtime;	      /* the scheduler's sum, as far as it is booked */
	__u64 runtime_before; /* the sum when it joined */
	__u64 wait_ns;
	__u64 burst_from;	    /* the sum when it last slept */
	struct io_counts io;	    /* as of its last switch */
	__u64 queue, throttle_mark; /* its run queue and that queue's throttled time, at `since` */
	__u32 cpu, quota;
	__u32 tid, inner_tid; /* in the loader's PID namespace, and in its own */
	__u32 born;	      /* tells it from an earlier task at its address */
	__u32 faults;	      /* as of its last memory sample */
	__u64 sample;	      /* a stack, see account.sample_from */
	struct origin origin;
	__u64 counted[TASK_COUNTERS]; /* its own counters, as far as they are booked */
	__u64 counted_runtime;	      /* the loader's: `runtime` when it last had them booked */
	struct thread_stall stall;
	__u64 ipc_order; /* see shm_call_begins() */
};

enum proc_flag {
	PROC_ENDED = 1 << 0,	/* its PID may be reused from now on */
	PROC_FINISHED = 1 << 1, /* its totals are final */
	PROC_SPARED = 1 << 2,
	PROC_SIGNALLED = 1 << 3,      /* it has had the first signal */
	PROC_BORROWS_MEMORY = 1 << 4, /* after vfork: its parent counts the pages */
	PROC_COMMAND = 1 << 5,	      /* its zombies are reported when it exits */
	PROC_EXECED = 1 << 6,
	PROC_KILLED = 1 << 7, /* a BPF program has sent it KILL */
	PROC_OOM_VICTIM = 1 << 8,
	PROC_LOST_MAPPING = 1 << 9, /* there was no room for a mapping's origin */
};

/*
 * An index of a process's threads that needs no lock. The slots of `threads` form blocks, and the
 * process has a bit set for each block in which it has had a thread. Far blocks share a bit.
 */
#define BLOCK_SLOTS 16
#define BLOCK_WORDS 4
#define BLOCK_WORD(slot) ((slot) / BLOCK_SLOTS / 64 % BLOCK_WORDS)
#define BLOCK_BIT(slot) (1ULL << (slot) / BLOCK_SLOTS % 64)

enum sender {
	SENDER_KERNEL,
	SENDER_LOADER,
	SENDER_PROCESS,
};

/* The last signal that could have ended a process. */
struct last_signal {
	__u64 time;
	__u64 stack; /* of a fault */
	__u32 number, sender;
	__u32 pid, uid, account, invocation; /* with `comm`, of a SENDER_PROCESS */
	char comm[COMM_SIZE];
	/* For a victim of the OOM killer. */
	__s64 rss_pages;
	struct memory_bound bound;
};

struct proc {
	__u64 leader; /* a kernel address, never shown; 0 in a free slot */
	__u32 slot;
	__u32 account;
	__u32 flags;
	__u32 pid, ppid;
	__u32 quota;
	__u32 serial;
	__u32 image;	  /* changes whenever its executable mappings do */
	__u32 invocation; /* identifies the arguments of its last exec, or of its parent's */
	__u32 threads, unfinished,
		slots; /* threads that have not left; not finished; not been freed */
	__u32 threads_peak, fds_peak;
	__u32 threads_made, threads_recent_peak; /* the loader clears each recent peak */
	__u32 status;				 /* as wait(2) gives it */
	__u32 uid;				 /* the effective one, as of its fork or exec */
	__u32 execs;	      /* the kernel's count, as of the last that was booked */
	__u32 adopted_table;  /* that of its last adopted thread: the leader may have none */
	__u64 exe, maker_exe; /* files: its own, and that of the process that forked it */
	__u64 cgroup;	      /* see ACCOUNT_PLACES */
	__u64 ended, forked_at;
	__u64 exec_failed_at;  /* before its first exec; see exec_failed() */
	__u64 cpu_ns, wait_ns; /* of its finished threads */
	struct counters counters;
	__s64 rss_pages, rss_peak, rss_recent_peak, touched_bytes;
	__s64 borrowed_peak;   /* its parent's pages, which an exec after vfork puts in maxrss */
	__s64 inherited_bytes; /* anonymous, at its fork; 0 without ACCOUNT_MEMORY */
	char comm[COMM_SIZE];
	struct origin origin;
	struct last_signal last_signal;
	__u64 thread_blocks[BLOCK_WORDS];
};

#define CHUNK_WORDS 8

/* The ledger of 512 consecutive fds. */
struct fd_chunk {
	__u64 marks[2 * CHUNK_WORDS]; /* two for each fd, see TOLD() and FOUND() */
	__u64 noted[CHUNK_WORDS];     /* have an entry in fd_notes, open or not */
};

struct fd_table {
	__u64 files; /* a kernel address, never shown; 0 in a free slot */
	__u32 account;
	__u32 users;
	__u64 tally;
	__u32 peak, recent_peak;
	__u32 words; /* how many 64-fd words have ever had an entry */
	__u32 epoch; /* 0 without notes; else 1 at fork or exec, and one more at each baseline */
	__u32 exec_failed_in; /* an epoch; see exec_failed() */
	__u32 slot, quota;
	struct fd_chunk first;
};

/* How a syscall may change the fd table. */
enum syscall_class {
	CALL_UNKNOWN, /* in any way */
	CALL_HARMLESS,
	CALL_RETURNS_FD,
	CALL_DUP_ONTO,
	CALL_CLOSE,
	CALL_RESCAN, /* in any way, but is the origin of nothing */
	CALL_FCNTL,
	CALL_PIPE,
	CALL_SOCKETPAIR,
	CALL_RECVMSG,
	CALL_CLONE,
	CALL_CLONE3,
	CALL_MMAP,
	CALL_EXEC,
};

/* What a syscall with a positive result has moved through the fd in its first argument. */
enum transfer {
	TRANSFER_NONE,
	TRANSFER_IN,
	TRANSFER_OUT,
	TRANSFER_UNKNOWN, /* data, through some other fd */
};

/* How a syscall can add to a file, and which argument has the fd. */
enum write_call {
	WRITE_NONE,
	WRITE_TO_FIRST,
	WRITE_TO_THIRD,
	WRITE_RESERVES,
	WRITE_MAPS,
	WRITE_QUEUED, /* the fds are in the caller's memory */
};

#define SYSCALL_COUNT 512

/* The slots of a hook's program array: see backups.h. */
enum backup_slot {
	BACKUP_TARGET, /* the loader puts the hook here */
	BACKUP_NOBODY,
	BACKUP_SLOTS,
};

/* Fixed before the load. */
struct load_settings {
	__u32 cpus;
	__u32 ring_bytes;
	__u32 scratches;
	__u32 exit_has_memory, skips_fd_events, has_backups;
	__u8 syscall_classes[2][SYSCALL_COUNT]; /* 64-bit entry, then 32-bit */
	__u8 transfers[2][SYSCALL_COUNT];
	__u8 syncs[SYSCALL_COUNT]; /* enum sync_kind, by 64-bit number */
	__u8 write_calls[2][SYSCALL_COUNT];
	__u8 shm_calls[2][SYSCALL_COUNT]; /* enum shm_type: what each may make */
};

enum pool {
	POOL_THREADS,
	POOL_PROCS,
	POOL_TABLES,
	POOL_FD_NOTES, /* these two are entries of hash maps, and have no slots */
	POOL_FD_CHUNKS,
	POOL_COUNT,
};

#define QUOTAS 1024

/*
 * What one user's accounts hold of each pool. They may take more only while they hold less than is
 * free, so that a newcomer always finds room. Quota 0 counts what everyone holds.
 */
struct quota {
	__u32 held[POOL_COUNT];
};

/* A task for which there was no slot. */
struct untracked_task {
	__u32 account, serial; /* the outermost that is being killed for it */
	__u32 pid;
};

enum adopt_scope {
	ADOPT_PROCESS,
	ADOPT_TREE,
	ADOPT_CGROUPS, /* whatever is in a cgroup that the account follows */
	ADOPT_EVERYONE,
};

enum adopt_flag {
	ADOPT_COMMAND = 1 << 0, /* it was forked for this, and has yet to exec */
	ADOPT_SPARE_ROOT = 1 << 1,
	ADOPT_RELEASE = 1 << 2, /* move members out, to the account's parent */
};

/* What the loader wants of the next run of an iterator. */
struct request {
	__u32 account;
	__u32 scope, flags;
	__u32 pid;
	__u32 done; /* how many tasks were affected */
	__u64 time;
};

/* Where an answer that is too long for the ring goes on; zeros at its start and after its end. */
struct resume {
	__u64 address;
	__u32 fd;
};

struct shared_state {
	__u64 zero;	     /* see opaque_zero() */
	__u64 pid_namespace; /* the loader's */
	__u32 pid_level;
	__u32 loader_tgid;
	__u32 used[POOL_COUNT]; /* the highest slot handed out */
	__u32 serial;
	__u32 cgroups_followed;
	__u32 spilled;	     /* how many records have ever gone into the `spill` map */
	__u64 list_floor_ns; /* a process that used less CPU ends without a record */
	__u64 probed_at;     /* the kernel's clock, at the last run of record_pid_namespace() */
	__u32 subtracts_steal, subtracts_interrupts; /* from the scheduler's sums */
	__u32 tickless;				     /* some CPUs are nohz_full */
	__u32 any_untracked;
	__u32 room[POOL_COUNT];
	struct quota quotas[QUOTAS];
	struct request request;
	struct resume resume;
	struct memory_use memory_use;	       /* the answer of read_memory() */
	struct memory_survey survey;	       /* of survey_memory() */
	__s64 counted_bytes, high_water_bytes; /* and the same process by the kernel's counters */
};

/* The operations of the `run_request` program: its first argument. */
enum operation {
	OP_FOLLOW_CGROUP, /* (directory fd, account) */
	OP_BASELINE,	  /* (thread, inner): send its shared mappings; returns a new epoch */
	OP_HOLDINGS,	  /* (thread, epoch): send its shared mappings, and fds made from then on */
	OP_ZOMBIES,	  /* (account) */
	OP_CLOSED_UNSEEN, /* (account): returns fds_closed_unseen() + 1 */
};

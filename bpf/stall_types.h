/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What held members up, other than the CPU: the evidence for the diagnoses of memory and disks. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#define COMM_SIZE 16
#define DISK_NAME_SIZE 32

/* Each uninterruptible sleep is of one kind. A star marks those that only disk.bpf.c tells. */
enum stall {
	STALL_UNSEEN, /* the disk hooks were not attached */
	STALL_KERNEL, /* (*) with no sign that it was for a disk */
	STALL_DISK,   /* (*) */
	STALL_SYNC,   /* (*) in fsync() and the like */
	STALL_REREAD, /* (*) for pages that the job has read before */
	STALL_WRITE_THROTTLE,
	STALL_SWAP_IN,
	STALL_RECLAIM,
	STALL_RECLAIM_CPU, /* no sleep, but CPU time */
	STALL_COUNT,
};

/* Summed over threads. */
struct stalls {
	__u64 ns[STALL_COUNT];
	__u64 total_ns;
	__u64 sleeps;
	__u64 quota_ns; /* of sleeps that began while an I/O quota held requests back */
};

/* A reclaim target is the address of a memory cgroup, which is never shown; 0 if unknown; or: */
#define TARGET_MACHINE 1

/* By tid, what a task last reclaimed for. The OOM killer runs in a task whose reclaim failed. */
struct reclaimer {
	__u64 tid, target;
};

struct thread_stall {
	__u64 reclaim_from; /* its CPU time, as far as reclaim is booked; 0 outside reclaim */
	__u64 target;	    /* of its last reclaim */
	__u32 expected;	    /* enum stall: what its next sleep will be */
	__u16 current, under_quota;
};

/* What a reclaim target allows. */
struct memory_bound {
	__u64 target;
	__u64 cgroup; /* an id; 0 for the machine */
	__u64 max_pages, high_pages;
	__u32 is_v1;
};

/* A process that may be outside the account. */
struct suspect {
	__u64 cgroup;
	__u32 pid, uid;
	__u32 account, serial; /* its account, or zeros */
	char comm[COMM_SIZE];
};

#define SURVEY_HOLDERS 5

/* The processes under one reclaim target. */
struct memory_survey {
	struct memory_bound bound;
	__u64 resident_pages; /* of them all */
	struct surveyed {
		struct suspect who;
		__u64 pages;
	} largest[SURVEY_HOLDERS]; /* in no order */
};

/* A request costs a disk about as much as moving this many more bytes. */
#define REQUEST_WEIGHT (32 * 1024)

struct traffic {
	__u64 bytes, requests;
};

static inline __u64 traffic_weight(const struct traffic *traffic)
{
	return traffic->bytes + traffic->requests * REQUEST_WEIGHT;
}

#define DISK_NEIGHBOURS 6
#define ACCOUNT_DISKS 4

/* One disk that an account uses. Others' traffic counts only while a member waits. */
struct disk_use {
	__u32 device; /* 0 in a free entry */
	char name[DISK_NAME_SIZE];
	__u64 file_sleeps; /* of members, while they wrote or synced a file on it */
	struct traffic own, others;
	struct disk_neighbour { /* the largest parts of `others` */
		__u64 key;
		struct suspect who;
		struct traffic traffic;
	} neighbours[DISK_NEIGHBOURS];
};

struct disk_evidence {
	struct disk_use disks[ACCOUNT_DISKS];
	struct io_quota { /* the last that held a member back */
		__u64 cgroup;
		__u32 is_v1;
		char disk[DISK_NAME_SIZE];
	} quota;
};

struct account_stalls {
	struct stalls sums;
	__u64 alarm_ns; /* wake the loader when sums.total_ns is above this; cleared when it rings
			 */
	__u64 target;	/* the reclaim target that has the majority */
	__s64 target_lead;
	struct disk_evidence disk;
};

/* Of a syscall. */
enum sync_kind {
	SYNC_NONE,
	SYNC_FD, /* of the file in its first argument */
	SYNC_OTHER,
};

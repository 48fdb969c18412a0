/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What shm.bpf.c shares with the loader. */
#pragma once

/* The first three are in the order of an IPC namespace's tables. */
enum shm_type {
	SHM_NONE,
	SHM_SEMAPHORES,
	SHM_QUEUE,
	SHM_SEGMENT,
	SHM_FILE,
	SHM_MULTIPLEXED, /* only of a syscall: ipc(), whose first argument tells */
};

struct shm_facts {
	__u64 bytes;
	__u32 type, key;
	__u32 other_namespace; /* the inode of its IPC namespace, unless that is the loader's */
};

/* The result of list_shm. */
enum shm_listing {
	SHM_LISTING_FAILED,
	SHM_LISTING_WHOLE,
	SHM_LISTING_HAS_MORE,
};

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "scratch.h"

int path_walk(struct path_walk *walk, struct names *names);

/* Appends the path of a file to `names`, as its mount namespace has it. */
static __always_inline void path_of_file(struct scratch *scratch, struct names *names, __u64 file)
{
	struct path *path = path_as_opened(AS(file, file));

	scratch->walk.node = (__u64)READ(path, dentry);
	scratch->walk.mount = (__u64)mount_of(path);
	path_walk(&scratch->walk, names);
}

/* The ids of a mapped file and of a cgroup. The loader is told of each when it is first seen. */
__u64 file_id(__u64 file, __u32 pid);
__u64 cgroup_id(__u64 cgroup);

#define send_with_names(event, urgent)                                                         \
	send(event, offsetof(typeof(*(event)), names.bytes) + bounded_length(&(event)->names), \
	     urgent)

static __always_inline __u64 bounded_length(const struct names *names)
{
	__u64 length = names->length;

	barrier_var(length);
	return min(length, sizeof(names->bytes));
}

static __always_inline long append_name(struct names *names, const void *name)
{
	__u64 at = names->length;

	barrier_var(at);
	if (at >= NAMES_SIZE) {
		names->cut = true;
		return LOOP_DONE;
	}

	long length = bpf_probe_read_kernel_str(&names->bytes[at], NAME_SIZE, name);

	if (length <= 0)
		return LOOP_DONE;
	names->length = at + length;
	return LOOP_ON;
}

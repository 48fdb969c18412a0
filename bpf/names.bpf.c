// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * Paths of files and cgroups, read while they still exist. bpf_d_path() is not open to our hooks.
 */
#include "names.h"

#define MAX_COMPONENTS 512

/* The loader deletes an id when it forgets the name. */
MAP(announced, HASH, __u64, __u8, 8192, BPF_F_NO_PREALLOC);

static long try_scratch(__u64 round, __u64 *claimed)
{
	__u32 index = (2ULL * bpf_get_smp_processor_id() + round) % settings.scratches;
	struct scratch *scratch = scratch_at(index);

	if (!scratch || !compare_and_swap(&scratch->busy, 0, 1))
		return LOOP_ON;
	*claimed = index;
	return LOOP_DONE;
}

/* Starts at this CPU's own two. */
__weak int scratch_acquire(void)
{
	__u64 claimed = opaque_zero() - 1;

	bpf_loop(settings.scratches, try_scratch, &claimed, 0);
	return (int)claimed;
}

struct naming {
	struct path_walk *walk;
	struct names *names;
};

static long name_dentry(__u64 index, struct naming *naming)
{
	struct path_walk *walk = naming->walk;
	struct dentry *dentry = AS(dentry, walk->node), *parent = READ(dentry, d_parent);
	struct mount *mount = AS(mount, walk->mount);

	if (mount && dentry == READ(mount, mnt.mnt_root)) {
		walk->node = (__u64)READ(mount, mnt_mountpoint);
		walk->mount = (__u64)READ(mount, mnt_parent);
		return walk->mount == (__u64)mount ? LOOP_DONE : LOOP_ON;
	}
	/* Pipes, memfds and the like are their own parents, and have just this one name. */
	if (parent == dentry && walk->started)
		return LOOP_DONE;
	walk->node = (__u64)parent;
	walk->started = true;
	return append_name(naming->names, READ(dentry, d_name.name));
}

__weak int path_walk(struct path_walk *walk, struct names *names)
{
	struct naming naming = { walk, names };

	if (!walk || !names)
		return 0;
	walk->started = false;
	if (bpf_loop(MAX_COMPONENTS, name_dentry, &naming, 0) == MAX_COMPONENTS)
		names->cut = true;
	return 0;
}

static __always_inline void remember(__u64 id)
{
	__u8 yes = true;

	bpf_map_update_elem(&announced, &id, &yes, BPF_ANY);
}

__weak __u64 file_id(__u64 file, __u32 pid)
{
	struct inode *inode = READ(AS(file, file), f_inode);
	__u64 number = READ(inode, i_ino), size = READ(inode, i_size);
	__u32 device = READ(inode, i_sb, s_dev);
	__u64 id = mix(mix(mix(device, number), size),
		       modified_nanoseconds(inode) << 32 | READ(inode, i_generation));

	if (!file)
		return 0;
	if (bpf_map_lookup_elem(&announced, &id))
		return id;

	struct scratch *scratch = scratch_take();

	if (!scratch)
		return id;

	struct file_event *event = &scratch->file;

	event->head = (struct event_head){ .type = EVENT_FILE };
	event->id = id;
	event->inode = number;
	event->size = size;
	event->device = device;
	event->pid = pid;
	event->names.length = event->names.cut = 0;
	path_of_file(scratch, &event->names, file);
	event->path_length = event->names.length;
	scratch->walk.node = (__u64)READ(AS(file, file), f_path.dentry);
	scratch->walk.mount = 0;
	path_walk(&scratch->walk, &event->names);
	/* Urgent, so that the loader can open it before it is deleted. */
	if (send_with_names(event, true))
		remember(id);
	scratch_give_back(scratch);
	return id;
}

static long name_cgroup(__u64 index, struct naming *naming)
{
	struct cgroup *cgroup = AS(cgroup, naming->walk->node);

	naming->walk->node = (__u64)READ(cgroup, self.parent);
	if (!naming->walk->node)
		return LOOP_DONE;
	return append_name(naming->names, READ(cgroup, kn, name));
}

__weak __u64 cgroup_id(__u64 cgroup)
{
	/* Each hierarchy of cgroup v1 numbers its own. */
	__u64 id = mix(cgroup, READ(AS(cgroup, cgroup), kn, id));

	if (bpf_map_lookup_elem(&announced, &id))
		return id;

	struct scratch *scratch = scratch_take();

	if (!scratch)
		return id;

	struct cgroup_event *event = &scratch->cgroup;
	struct naming naming = { &scratch->walk, &event->names };

	event->head = (struct event_head){ .type = EVENT_CGROUP };
	event->id = id;
	event->names.length = event->names.cut = 0;
	scratch->walk.node = cgroup;
	bpf_loop(MAX_COMPONENTS, name_cgroup, &naming, 0);
	if (send_with_names(event, false))
		remember(id);
	scratch_give_back(scratch);
	return id;
}

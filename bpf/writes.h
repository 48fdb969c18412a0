/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which file a syscall writes to, and what that file is called. */
#pragma once

#include "names.h"
#include "write_types.h"

#define S_IFMT 0170000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define TMPFS_MAGIC 0x01021994
#define FMODE_STREAM 0x200000

static __always_inline enum write_call write_call_of(struct task_struct *task,
						     const struct pt_regs *regs)
{
	__u64 number = syscall_number(regs);

	if (number >= SYSCALL_COUNT)
		return WRITE_NONE;
	return in_32_bit_syscall(task) ? settings.write_calls[1][number]
				       : settings.write_calls[0][number];
}

/* Of the current task. Null if the syscall does not say. */
static __always_inline struct file *written_file(struct task_struct *task,
						 const struct pt_regs *regs, enum write_call call)
{
	__u64 first = first_argument(task, regs), third = syscall_argument(regs, 2),
	      fifth = syscall_argument(regs, 4);

	if (call == WRITE_NONE || call == WRITE_QUEUED)
		return nullptr;
	/* Or clang picks the register's address, which the verifier refuses. */
	barrier_var(first);
	barrier_var(third);
	barrier_var(fifth);
	return AS(file, own_file_at(call == WRITE_TO_THIRD ? third
				    : call == WRITE_MAPS   ? fifth
							   : first));
}

/* Pipes and sockets take most writes, and this is the quickest way to pass them by. */
static __always_inline bool is_stream(struct file *file)
{
	return READ(file, f_mode) & FMODE_STREAM;
}

static __always_inline __u32 file_type(struct inode *inode)
{
	return READ(inode, i_mode) & S_IFMT;
}

static __always_inline bool is_in_memory(struct inode *inode)
{
	return READ(inode, i_sb, s_magic) == TMPFS_MAGIC;
}

/* No reference is held on an inode. This tells it from whatever comes to have its address. */
static __always_inline __u64 inode_identity(struct inode *inode)
{
	return mix(mix((__u64)READ(inode, i_sb), READ(inode, i_ino)), READ(inode, i_generation));
}

/* An inode and the way to it. No reference is held on any of them. */
struct place {
	__u64 inode, dentry, mount;
};

static __always_inline struct place place_of(struct file *file)
{
	return (struct place){ (__u64)READ(file, f_inode), (__u64)READ(file, f_path.dentry),
			       (__u64)mount_of(&file->f_path) };
}

/* Without a mount of its file system, the path is the one within that, and marked as cut. */
static __always_inline void name_place(const struct place *place, struct path_walk *walk,
				       struct names *names)
{
	bool mounted =
		READ(AS(mount, place->mount), mnt.mnt_sb) == READ(AS(inode, place->inode), i_sb);

	names->length = 0;
	names->cut = !mounted;
	if (!place->inode || (__u64)READ(AS(dentry, place->dentry), d_inode) != place->inode)
		return;
	walk->node = place->dentry;
	walk->mount = mounted ? place->mount : 0;
	path_walk(walk, names);
}

/* Tells the loader of the file behind an account's breach. */
int send_written_file(__u32 account, const struct place *place);

// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * Tells output and data from outside from what a polling loop reads and writes. The loader attaches
 * this only while a job wakes up and shows no other sign of progress.
 */
#include "progress.h"

#define S_IFMT 0170000
#define S_IFIFO 0010000
#define S_IFCHR 0020000
#define S_IFSOCK 0140000
#define O_NONBLOCK 04000
#define ANON_INODE_FS_MAGIC 0x09041934
#define MEM_MAJOR 1 /* /dev/null, /dev/zero and /dev/urandom */
#define MINOR_BITS 20
#define AF_UNIX 1
#define AF_NETLINK 16
#define DNS_PORT 53
#define ANCESTORS 8

struct stdio_search {
	__u64 task, file, now, found;
};

static long search_stdio(__u64 depth, struct stdio_search *search)
{
	struct task_struct *task = AS(task_struct, search->task);
	__u64 files = (__u64)READ(task, files);

	if (search->now > READ(task, group_leader, start_time) + TRY_NS)
		for (__u32 fd = 0; fd <= 2; fd++)
			search->found |= file_at(files, fd) == search->file;
	search->task = (__u64)READ(task, real_parent);
	return search->found != 0;
}

/* A pipe that only carries the answer of one try, as in `until [ "$(status)" = up ]`, is not. */
static __always_inline bool is_lasting(struct thread *thread, struct task_struct *task, __u64 file,
				       __u64 now)
{
	struct stdio_search search = { address_of(task), file, now, opaque_zero() };

	if (is_past_its_tries(thread, task, now))
		return true;
	bpf_loop(ANCESTORS, search_stdio, &search, 0);
	return search.found;
}

static __always_inline bool is_progress(struct thread *thread, struct task_struct *task, __u32 fd,
					bool writes, long bytes, __u64 now)
{
	struct file *file = AS(file, own_file_at(fd));
	struct inode *inode = READ(file, f_inode);
	__u32 type = READ(inode, i_mode) & S_IFMT;
	bool wakeup = bytes == 1 && fd > 2 && READ(file, f_flags) & O_NONBLOCK;

	if (READ(inode, i_sb, s_magic) == ANON_INODE_FS_MAGIC)
		return false;
	if (type == S_IFCHR)
		return READ(inode, i_rdev) >> MINOR_BITS != MEM_MAJOR;
	if (type == S_IFSOCK) {
		struct sock *sock = READ(AS(socket, READ(file, private_data)), sk);
		__u16 family = READ(sock, __sk_common.skc_family);

		/* Each try may look up its server's address. */
		if (family != AF_UNIX)
			return family != AF_NETLINK &&
			       READ(sock, __sk_common.skc_dport) != __builtin_bswap16(DNS_PORT);
		/* A socket pair has no address, and serves as a pipe. */
		if (READ(AS(unix_sock, sock), addr) || READ(AS(unix_sock, sock), peer) == nullptr ||
		    READ(AS(unix_sock, READ(AS(unix_sock, sock), peer)), addr))
			return true;
	} else if (type != S_IFIFO) {
		return writes;
	}
	return !wakeup && is_lasting(thread, task, (__u64)file, now);
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_transfer, struct pt_regs *regs, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 number = syscall_number(regs);

	if (result <= 0 || number >= SYSCALL_COUNT)
		return 0;

	enum transfer transfer = in_32_bit_syscall(task) ? settings.transfers[1][number]
							 : settings.transfers[0][number];
	struct thread *thread = transfer ? member(task) : nullptr;

	if (!thread)
		return 0;

	__u64 now = bpf_ktime_get_ns();

	if (transfer == TRANSFER_UNKNOWN || is_progress(thread, task, first_argument(task, regs),
							transfer == TRANSFER_OUT, result, now))
		post_progress(thread->account, SIGN_TRANSFER, 0, now);
	return 0;
}

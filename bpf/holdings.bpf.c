// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
#include "holdings.h"
#include "ledger.h"
#include "mappings.h"
#include "names.h"
#include "regions.h"
#include "stacks.h"

#define SOCKFS_MAGIC 0x534f434b
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10

/* Fills in what all records of one process have in common. */
static __always_inline struct scratch *begin_records(struct thread *thread, enum event_type type,
						     __u32 requested)
{
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;
	struct scratch *scratch = proc ? scratch_take() : nullptr;

	if (!scratch) {
		if (proc)
			lose(proc->account, LOST_LEAKS);
		return nullptr;
	}

	struct held_event *event = &scratch->held;

	event->head = (struct event_head){ type, requested, proc->account };
	event->pid = proc->pid;
	event->uid = proc->uid;
	event->invocation = proc->invocation;
	event->exe = proc->exe;
	event->maker_exe = proc->maker_exe;
	event->time = bpf_ktime_get_ns();
	event->names.length = 0;
	read_comm(event->comm, AS(task_struct, proc->leader));
	return scratch;
}

/*
 * Processes that exit together leak faster than any loader can read. What would crowd the ring
 * waits here, in memory that is taken only then.
 */
MAP(spill, HASH, __u32, struct spilled_event, 1, BPF_F_NO_PREALLOC);

/* Another job's evidence waits behind all that is in the ring, so little is let in. */
static __always_inline bool ring_is_crowded(void)
{
	return bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) > settings.ring_bytes / 16;
}

static __always_inline bool spills(const struct scratch *scratch)
{
	const struct held_event *event = &scratch->held;

	if (event->head.requested || !ring_is_crowded() ||
	    offsetof(struct held_event, names.bytes) + event->names.length >
		    sizeof(struct spilled_event))
		return false;

	/* 6.1 takes no value from a global function's argument, so it is looked up again. */
	const struct scratch *same = scratch_at(scratch->slot);
	__u32 key = next_serial();

	if (!same || bpf_map_update_elem(&spill, &key, &same->held, BPF_NOEXIST))
		return false;
	atomic_add(&shared.spilled, 1);
	return true;
}

static __always_inline void send_record(struct scratch *scratch)
{
	struct held_event *event = &scratch->held;

	stack_send(event->origin.stack, event->time);
	if (!spills(scratch) && !send_with_names(event, false))
		lose(event->head.account, LOST_LEAKS);
}

/* A unix_address is a count, a length and a sockaddr_un. */
static __always_inline void read_unix_address(struct held_event *event, struct sock *sock)
{
	void *address = READ(AS(unix_sock, sock), addr);
	struct sock *peer = READ(AS(unix_sock, sock), peer);
	__u32 length = 0;

	if (!address)
		address = READ(AS(unix_sock, peer), addr);
	bpf_probe_read_kernel(&length, sizeof(length), address + 4);
	length = length > 2 ? (length - 2) % 128 : 0;
	bpf_probe_read_kernel(event->names.bytes, length % 128, address + 10);
	event->names.length = length;
}

__weak int describe_socket(struct held_event *event, __u64 file)
{
	struct socket *socket = READ(AS(file, file), private_data);
	struct sock *sock = READ(socket, sk);
	struct sock_common *common = &sock->__sk_common;

	if (!event)
		return 0;

	struct socket_facts *facts = &event->socket;

	facts->family = READ(common, skc_family);
	facts->type = READ(sock, sk_type);
	facts->state = READ(common, skc_state);
	facts->local_port = READ(common, skc_num);
	facts->remote_port = __builtin_bswap16(READ(common, skc_dport));
	facts->peer_pid = visible_pid((__u64)READ(sock, sk_peer_pid));
	if (facts->family == AF_UNIX) {
		read_unix_address(event, sock);
	} else if (facts->family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_core_read(facts->local, 16, &common->skc_v6_rcv_saddr);
		bpf_core_read(facts->remote, 16, &common->skc_v6_daddr);
	} else {
		bpf_core_read(facts->local, 4, &common->skc_rcv_saddr);
		bpf_core_read(facts->remote, 4, &common->skc_daddr);
	}
	return 0;
}

__weak int send_file(struct scratch *scratch, __u64 file)
{
	struct inode *inode = READ(AS(file, file), f_inode);

	if (!scratch || !file)
		return 0;

	struct held_event *event = &scratch->held;

	event->inode = READ(inode, i_ino);
	event->mode = READ(inode, i_mode);
	event->magic = READ(inode, i_sb, s_magic);
	event->names.length = event->names.cut = 0;
	if (event->magic == SOCKFS_MAGIC && event->head.type == EVENT_FD)
		describe_socket(event, file);
	else
		path_of_file(scratch, &event->names, file);
	send_record(scratch);
	return 0;
}

static __always_inline bool is_cloexec(__u64 files, __u32 fd)
{
	__u64 bits = (__u64)READ(AS(files_struct, files), fdt, close_on_exec);

	return read_word(bits + fd / 64 * sizeof(__u64)) >> fd % 64 & 1;
}

struct listing {
	struct scratch *scratch;
	struct fd_table *table;
	struct bit_walk walk;
	__u64 from_epoch, from_fd;
};

static long list_fd(__u64 round, struct listing *listing)
{
	struct held_event *event = &listing->scratch->held;
	struct fd_table *table = listing->table;
	struct bit_walk *walk = &listing->walk;

	if (!walk->bits) {
		__u64 word = walk->next;

		walk->bits = open_bits(chunk_of(table, 64 * word), word);
		walk->next = word + 1;
		return word >= table->words;
	}

	__u32 fd = take_lowest(walk);
	struct fd_note *note = note_of(table->slot, fd);

	if (!note || fd < listing->from_fd)
		return LOOP_ON;
	event->origin = origin_of(note);
	if (event->origin.epoch < listing->from_epoch)
		return LOOP_ON;

	__u64 file = file_at(table->files, fd);

	event->number = fd;
	event->cloexec = is_cloexec(table->files, fd);
	event->shared = file_is_shared(file);
	send_file(listing->scratch, file);
	if (!answer_must_pause(event))
		return LOOP_ON;
	shared.resume.fd = fd + 1;
	return LOOP_DONE;
}

__weak int send_fds(struct thread *thread, struct fd_table *table, __u32 from_epoch,
		    __u32 requested)
{
	if (!table)
		return 0;

	__u32 from_fd = requested ? atomic_swap(&shared.resume.fd, 0) : 3;

	if (!requested || !from_fd)
		table_rescan(table, SCAN_DEEP);

	struct scratch *scratch = begin_records(thread, EVENT_FD, requested);
	struct listing listing = {
		scratch, table, { opaque_zero(), opaque_zero() + from_fd / 64 }, from_epoch, from_fd
	};

	if (!scratch)
		return 0;
	bpf_loop(LOOP_MAX, list_fd, &listing, 0);
	scratch_give_back(scratch);
	return 0;
}

struct survey {
	struct scratch *scratch;
	struct proc *proc;
	__u64 mm, address, retries;
};

#define SURVEY_RETRIES 1000

static long survey_region(__u64 round, struct survey *survey)
{
	struct scratch *scratch = survey->scratch;
	struct held_event *event = &scratch->held;
	struct region *region = &scratch->region;

	if (!region_find(region, survey->mm, survey->address))
		return ++survey->retries > SURVEY_RETRIES;
	survey->address = region->last + 1;

	struct vm_area_struct *vma = AS(vm_area_struct, region->vma);

	if (!vma || !(READ(vma, vm_flags) & VM_MAYSHARE))
		return !survey->address;

	struct proc *proc = survey->proc;

	if (!mapping_origin(proc, region->first, &event->origin)) {
		/* In a fork, only an origin tells a mapping of its own from one that it inherited.
		 */
		if (!event->head.requested && !(proc->flags & PROC_EXECED)) {
			if (proc->flags & PROC_LOST_MAPPING)
				lose(proc->account, LOST_LEAKS);
			return LOOP_ON;
		}
		event->origin = (struct origin){};
	} else if (!event->head.requested && event->origin.time < proc->exec_failed_at) {
		return LOOP_ON;
	}
	event->mapping.start = region->first;
	event->mapping.end = region->last + 1;
	event->mapping.device = READ(vma, vm_file, f_inode, i_sb, s_dev);
	send_file(scratch, (__u64)READ(vma, vm_file));
	if (!answer_must_pause(event))
		return LOOP_ON;
	shared.resume.address = survey->address;
	return LOOP_DONE;
}

__weak int send_mappings(struct thread *thread, __u32 requested)
{
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;
	__u64 mm = proc ? (__u64)READ(AS(task_struct, thread->task), mm) : 0;
	struct scratch *scratch = mm ? begin_records(thread, EVENT_MAPPING, requested) : nullptr;
	__u64 from = requested ? atomic_swap(&shared.resume.address, 0) : opaque_zero();
	/* region_find() takes address 0 for the end of the space, and nothing is mapped there. */
	struct survey survey = { scratch, proc, mm, from + 1, opaque_zero() };

	if (!scratch || !proc)
		return 0;
	bpf_loop(LOOP_MAX, survey_region, &survey, 0);
	if (survey.retries > SURVEY_RETRIES)
		lose(proc->account, LOST_LEAKS);
	scratch_give_back(scratch);
	return 0;
}

/* Before 6.16 the address space is gone by sched_process_exit, so --leaks=maps needs this. */
SEC("tp_btf/sys_enter")
int BPF_PROG(mappings_at_exit, struct pt_regs *regs, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread =
		number == SYS_EXIT_GROUP && !in_32_bit_syscall(task) ? member(task) : nullptr;
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	if (proc)
		send_leaked_mappings(thread, proc);
	return 0;
}

__weak int send_thread(struct thread *thread)
{
	struct scratch *scratch = begin_records(thread, EVENT_THREAD, false);

	if (!scratch || !thread)
		return 0;
	scratch->held.number = thread->tid;
	scratch->held.origin = thread->origin;
	scratch->held.has_returned = thread->flags & THREAD_RETURNED;
	bpf_get_current_comm(scratch->held.comm, COMM_SIZE);
	send_record(scratch);
	scratch_give_back(scratch);
	return 0;
}

/*
 * Python's join() returns when a thread has left its last frame, which is before the thread has
 * exited. This is the last moment at which a thread that exit_group() takes along has its memory.
 */
SEC("tp_btf/signal_deliver")
int BPF_PROG(thread_killed, int signal)
{
	struct thread *thread = signal == SIGKILL ? member(bpf_get_current_task_btf()) : nullptr;

	if (thread && thread->origin.stack & STACK_OF_PYTHON &&
	    account_flags(thread->account) & LEAK_THREADS && !python_may_have_frames(thread->proc))
		__sync_fetch_and_or(&thread->flags, THREAD_RETURNED);
	return 0;
}

struct reaping {
	__u64 account, parent, time;
};

static long find_zombie(__u64 slot, struct reaping *reaping)
{
	struct proc *proc = proc_at(slot + 1);

	if (!proc || !(proc->flags & PROC_ENDED) ||
	    !account_within(proc->account, reaping->account))
		return LOOP_ON;

	struct task_struct *leader = AS(task_struct, proc->leader);

	if (READ(leader, exit_state) != EXIT_ZOMBIE ||
	    (reaping->parent && READ(leader, real_parent, tgid) != (int)reaping->parent))
		return LOOP_ON;
	stack_send(proc->origin.stack, reaping->time);
	send_proc(proc, EVENT_ZOMBIE, !reaping->parent, false);
	return LOOP_ON;
}

__weak int send_zombies(__u32 account, __u32 parent)
{
	struct reaping reaping = { account, parent, bpf_ktime_get_ns() };

	bpf_loop(shared.used[POOL_PROCS], find_zombie, &reaping, 0);
	return 0;
}

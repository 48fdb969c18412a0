// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * The System V objects and the files in /dev/shm that members make. Only their making is hooked.
 * Whether one still exists, and under which name, is read from the kernel's own structures when the
 * loader asks. So it does not matter who removes or renames it, or that its namespace has ended.
 */
#include "holdings.h"
#include "stacks.h"
#include "writes.h"

#define FMODE_CREATED 0x100000
#define O_TMPFILE_BIT 020000000
#define IPC_CREAT 01000
#define SHM_DEST 01000
#define SEMGET 2
#define MSGGET 13
#define SHMGET 23

#define INDEX_BITS 15 /* of an id */
#define EXTENDED_INDEX_BITS 24
#define XARRAY_SLOTS 64
#define XARRAY_DEPTH 4
#define PATH_DEPTH 256
#define LINKS_MAX 64
#define SWEEP_AFTER 256 /* new notes, at the least */

/* No reference is held. The identity tells the object from whatever comes to have its address. */
struct shm_key {
	__u64 address; /* of a kern_ipc_perm or an inode */
	__u64 identity;
};

struct shm_object {
	struct shm_key key;
	__u64 home; /* its IPC namespace, or the dentry that its maker saw as /dev/shm */
	__u32 type, id;
};

struct shm_note {
	struct shm_object object;
	struct origin origin;
	__u32 serials[MAX_DEPTH]; /* of the maker's account and those above it */
	__u32 root, root_serial;  /* the outermost of them */
	__u32 pid, uid, invocation;
	__u64 exe;
	__u64 listed_by; /* the last question that it was an answer to */
	char comm[COMM_SIZE];
};

MAP(shm_notes, HASH, struct shm_key, struct shm_note, 1, BPF_F_NO_PREALLOC);

__s64 shm_notes_until_sweep;

static __always_inline struct ipc_ids *ids_of(__u64 namespace, enum shm_type type)
{
	return AS(ipc_ids, namespace + bpf_core_field_offset(AS(ipc_namespace, 0)->ids) +
				   (type - 1ULL) * bpf_core_type_size(struct ipc_ids));
}

/* Ids are handed out in rising order of this, which is never 0. */
static __always_inline __u64 id_order(__u64 sequence, __s64 index)
{
	return (sequence << (EXTENDED_INDEX_BITS + 1)) + index + 2;
}

static __always_inline __u64 latest_id_order(struct ipc_ids *ids)
{
	return id_order(READ(ids, seq), READ(ids, last_idx));
}

static __always_inline __u64 own_ipc_namespace(void)
{
	return (__u64)READ(AS(task_struct, bpf_get_current_task()), nsproxy, ipc_ns);
}

/* The kern_ipc_perm at that index of a table, if it has that id; or 0. */
__weak __u64 ipc_object_at(__u64 ids, __u32 index, __u32 id)
{
	__u64 entry = (__u64)READ(AS(ipc_ids, ids), ipcs_idr.idr_rt.xa_head);

	for (int depth = 0; depth < XARRAY_DEPTH && entry % 4 == 2; depth++) {
		__u64 node = entry - 2;
		__u64 slot = (index >> READ(AS(xa_node, node), shift)) % XARRAY_SLOTS;

		entry = read_word(node + bpf_core_field_offset(AS(xa_node, 0)->slots) + 8 * slot);
	}
	return (__u32)READ(AS(kern_ipc_perm, entry), id) == id ? entry : 0;
}

/* How many bits of an id are its index depends on the boot option ipcmni_extend. */
static __always_inline __u32 index_of(const struct shm_object *object)
{
	__u32 index = object->id % (1 << INDEX_BITS);

	return ipc_object_at((__u64)ids_of(object->home, object->type), index, object->id)
		       ? index
		       : object->id % (1 << EXTENDED_INDEX_BITS);
}

/*
 * A namespace's objects are removed some time after its end, but its mqueue file system lets go of
 * it at once. The number of that one's root also tells it from a later namespace.
 */
static __always_inline struct shm_key ipc_key(const struct shm_object *object)
{
	struct vfsmount *queues = READ(AS(ipc_namespace, object->home), mq_mnt);

	if (queues && (__u64)READ(queues, mnt_sb, s_fs_info) != object->home)
		return (struct shm_key){};
	return (struct shm_key){
		ipc_object_at((__u64)ids_of(object->home, object->type), index_of(object),
			      object->id),
		mix(READ(queues, mnt_root, d_inode, i_ino), object->id),
	};
}

struct link_search {
	__u64 inode, dentry, alias_offset, found;
};

static long try_link(__u64 round, struct link_search *search)
{
	struct dentry *dentry = AS(dentry, search->dentry);

	if ((__u64)READ(dentry, d_inode) != search->inode)
		return LOOP_DONE;
	if (READ(dentry, d_hash.pprev)) {
		search->found = search->dentry;
		return LOOP_DONE;
	}
	search->dentry = read_word(search->dentry + search->alias_offset) - search->alias_offset;
	return LOOP_ON;
}

/* The dentry of a name that the file has now, or 0. tmpfs keeps one for each. */
__weak __u64 shm_file_link(__u64 inode)
{
	__u64 first = first_dentry(AS(inode, inode));
	struct link_search search = { inode, first,
				      (__u64)READ(AS(inode, inode), i_dentry.first) - first,
				      opaque_zero() };

	bpf_loop(LINKS_MAX, try_link, &search, 0);
	return search.found;
}

enum presence {
	GONE,
	NAMELESS, /* an open file, which may yet be linked */
	PRESENT,
};

__weak int shm_presence(const struct shm_object *object)
{
	if (!object)
		return GONE;

	__u64 address = object->key.address;

	if (object->type == SHM_FILE) {
		struct inode *inode = AS(inode, address);

		if (inode_identity(inode) != object->key.identity ||
		    READ(AS(dentry, first_dentry(inode)), d_inode) != inode)
			return GONE;
		return shm_file_link(address) ? PRESENT : NAMELESS;
	}

	struct shm_key now = ipc_key(object);

	if (now.address != address || now.identity != object->key.identity)
		return GONE;
	return object->type == SHM_SEGMENT && READ(AS(kern_ipc_perm, address), mode) & SHM_DEST
		       ? GONE
		       : PRESENT;
}

static long sweep_note(void *map, const struct shm_key *key, struct shm_note *note, __u64 *kept)
{
	struct account *root = account_at(note->root);
	__u64 stack = note->origin.stack;

	if (root && root->serial == note->root_serial && shm_presence(&note->object) != GONE)
		++*kept;
	else if (!(int)bpf_map_delete_elem(&shm_notes, key))
		stack_reference(stack, -1);
	return LOOP_ON;
}

/* The more notes there are, the rarer a sweep, so each new one pays for a few. */
__weak int shm_sweep_if_due(void)
{
	__u64 kept = opaque_zero();

	if (atomic_add(&shm_notes_until_sweep, -1) > 0)
		return 0;
	shm_notes_until_sweep = SWEEP_AFTER;
	bpf_for_each_map_elem(&shm_notes, sweep_note, &kept, 0);
	shm_notes_until_sweep = max(SWEEP_AFTER, kept / 4);
	return 0;
}

__weak int shm_note_add(struct thread *thread, const struct shm_object *object, __u64 stack)
{
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;
	struct account *account = thread ? account_at(thread->account) : nullptr;

	if (!proc || !account || !object)
		return 0;

	struct shm_note note = { *object, .pid = proc->pid, .uid = proc->uid,
				 .invocation = proc->invocation, .exe = proc->exe };

	__builtin_memcpy(note.comm, proc->comm, COMM_SIZE);
	for (int depth = 0; depth < MAX_DEPTH; depth++) {
		__u32 slot = account->lineage[depth];
		struct account *above = slot ? account_at(slot) : nullptr;

		if (!above)
			break;
		note.root = slot;
		note.root_serial = note.serials[depth] = above->serial;
	}
	origin_stamp(&note.origin, thread, bpf_ktime_get_ns(), stack);

	int error = (int)bpf_map_update_elem(&shm_notes, &note.object.key, &note, BPF_NOEXIST);

	if (error)
		stack_reference(stack, -1);
	if (error && error != -EEXIST)
		lose(thread->account, LOST_LEAKS);
	return 0;
}

/* A folder on the way up: its dentry, and the root of what is mounted on it, or the same. */
struct folder {
	__u64 named, seen;
};

struct climb {
	__u64 mount, root_mount, root;
	struct folder at, last, before_last;
};

static long climb_step(__u64 round, struct climb *climb)
{
	struct mount *mount = AS(mount, climb->mount);

	if (climb->at.named == climb->root && climb->mount == climb->root_mount)
		return LOOP_DONE;
	if (climb->at.named == (__u64)READ(mount, mnt.mnt_root)) {
		climb->at.named = (__u64)READ(mount, mnt_mountpoint);
		climb->mount = (__u64)READ(mount, mnt_parent);
		return climb->mount == (__u64)mount ? LOOP_DONE : LOOP_ON;
	}
	climb->before_last = climb->last;
	climb->last = climb->at;
	climb->at.named = climb->at.seen = (__u64)READ(AS(dentry, climb->at.named), d_parent);
	return climb->at.named == climb->last.named ? LOOP_DONE : LOOP_ON;
}

static __always_inline bool is_named(__u64 dentry, const char name[4])
{
	return (__u32)read_word((__u64)READ(AS(dentry, dentry), d_name.name)) ==
	       (__u32)(name[0] | name[1] << 8 | name[2] << 16);
}

/* The dentry of the current task's /dev/shm if the file is below that, or 0. */
__weak __u64 dev_shm_above(__u64 file)
{
	struct path *root = &READ(AS(task_struct, bpf_get_current_task()), fs)->root;
	struct place place = place_of(AS(file, file));
	__u64 zero = opaque_zero();
	struct climb climb = {
		place.mount,
		(__u64)mount_of(root),
		(__u64)READ(root, dentry),
		{ place.dentry, place.dentry },
		{ zero, zero },
		{ zero, zero },
	};

	bpf_loop(PATH_DEPTH, climb_step, &climb, 0);
	return climb.at.named == climb.root && is_named(climb.last.named, "dev") &&
			       is_named(climb.before_last.named, "shm")
		       ? climb.before_last.seen
		       : 0;
}

/* These two fill in an object of which the type is set, and say whether the syscall made it. */
__weak int shm_file_made(struct shm_object *object, __u32 fd)
{
	struct file *file = AS(file, own_file_at(fd));
	struct inode *inode = READ(file, f_inode);

	if (!object ||
	    !(READ(file, f_mode) & FMODE_CREATED || READ(file, f_flags) & O_TMPFILE_BIT) ||
	    !is_in_memory(inode))
		return false;
	object->key = (struct shm_key){ (__u64)inode, inode_identity(inode) };
	object->home = dev_shm_above((__u64)file);
	return object->home != 0;
}

/* `before` is the latest_id_order() at the syscall's entry. */
__weak int ipc_object_made(struct shm_object *object, __u32 id, __u64 before)
{
	if (!object || !before)
		return false;
	object->id = id;
	object->home = own_ipc_namespace();
	object->key = ipc_key(object);

	__u64 order = id_order(READ(AS(kern_ipc_perm, object->key.address), seq), index_of(object));
	__u64 now = latest_id_order(ids_of(object->home, object->type));

	/* The differences hold when the sequence number starts again, too. */
	return object->key.address && order - before - 1 < now - before;
}

static __always_inline enum shm_type type_made_by(struct task_struct *task,
						  const struct pt_regs *regs, __u64 number)
{
	if (number >= SYSCALL_COUNT)
		return SHM_NONE;
	if (!in_32_bit_syscall(task))
		return settings.shm_calls[0][number];
	if (settings.shm_calls[1][number] != SHM_MULTIPLEXED)
		return settings.shm_calls[1][number];

	__u16 call = first_argument(task, regs);

	return call == SEMGET	? SHM_SEMAPHORES
	       : call == MSGGET ? SHM_QUEUE
	       : call == SHMGET ? SHM_SEGMENT
				: SHM_NONE;
}

static __always_inline struct thread *checked_member(struct task_struct *task)
{
	struct thread *thread = member_quickly(task);

	return thread && account_flags(thread->account) & LEAK_SHM ? thread : nullptr;
}

/* A call that only looks a key up can find what an outsider has made while it ran. */
static __always_inline bool may_create(struct task_struct *task, const struct pt_regs *regs,
				       enum shm_type type)
{
	__u64 second = syscall_argument(regs, 1), third = syscall_argument(regs, 2);

	barrier_var(second);
	barrier_var(third);
	return in_32_bit_syscall(task) || !(__u32)first_argument(task, regs) ||
	       (type == SHM_QUEUE ? second : third) & IPC_CREAT;
}

/* The result of shmget() and the like does not tell a new object from one that was there. */
SEC("tp_btf/sys_enter")
int BPF_PROG(shm_call_begins, struct pt_regs *regs, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum shm_type type = type_made_by(task, regs, number);
	struct thread *thread = type && type != SHM_FILE ? checked_member(task) : nullptr;

	if (thread && may_create(task, regs, type))
		thread->ipc_order = latest_id_order(ids_of(own_ipc_namespace(), type));
	return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(shm_call_ended, struct pt_regs *regs, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum shm_type type = type_made_by(task, regs, syscall_number(regs));
	struct thread *thread = type ? checked_member(task) : nullptr;

	if (!thread)
		return 0;

	struct shm_object object = { .type = type };
	__u64 before = thread->ipc_order;

	thread->ipc_order = 0;
	if (result < 0 || !(type == SHM_FILE ? shm_file_made(&object, result)
					     : ipc_object_made(&object, result, before)))
		return 0;
	shm_sweep_if_due();
	shm_note_add(thread, &object, stack_if_wanted(thread));
	return 0;
}

struct ascent {
	__u64 dentry, home;
	struct names *names;
};

static long name_below_home(__u64 round, struct ascent *ascent)
{
	struct dentry *dentry = AS(dentry, ascent->dentry);

	if (ascent->dentry == ascent->home)
		return LOOP_DONE;
	ascent->dentry = (__u64)READ(dentry, d_parent);
	if (ascent->dentry == (__u64)dentry)
		return LOOP_DONE;
	return append_name(ascent->names, READ(dentry, d_name.name));
}

/* False for a file that was moved out of /dev/shm. The mount that it was made in may be gone. */
__weak int shm_describe(struct scratch *scratch, const struct shm_object *object)
{
	if (!scratch || !object)
		return false;

	struct held_event *event = &scratch->held;
	__u64 address = object->key.address;

	event->names.length = event->names.cut = 0;
	event->number = object->id;
	event->shm = (struct shm_facts){ .type = object->type };
	if (object->type == SHM_FILE) {
		struct ascent ascent = { shm_file_link(address), object->home, &event->names };

		event->shm.bytes = READ(AS(inode, address), i_size);
		bpf_loop(PATH_DEPTH, name_below_home, &ascent, 0);
		return ascent.dentry == object->home;
	}
	event->shm.key = READ(AS(kern_ipc_perm, address), key);
	if (object->type == SHM_SEGMENT)
		event->shm.bytes = READ(AS(shmid_kernel, address), shm_segsz);
	if (object->home != own_ipc_namespace())
		event->shm.other_namespace = READ(AS(ipc_namespace, object->home), ns.inum);
	return true;
}

struct shm_question {
	__u64 serial, number;
};

struct shm_answer {
	struct shm_question question;
	struct scratch *scratch;
	__u64 result;
};

static long list_note(void *map, const struct shm_key *key, struct shm_note *note,
		      struct shm_answer *answer)
{
	struct held_event *event = &answer->scratch->held;
	int depth = 0;

	while (depth < MAX_DEPTH && note->serials[depth] != answer->question.serial)
		depth++;
	if (depth == MAX_DEPTH || note->listed_by == answer->question.number ||
	    shm_presence(&note->object) != PRESENT || !shm_describe(answer->scratch, &note->object))
		return LOOP_ON;
	note->listed_by = answer->question.number;
	event->pid = note->pid;
	event->uid = note->uid;
	event->invocation = note->invocation;
	event->exe = note->exe;
	event->origin = note->origin;
	__builtin_memcpy(event->comm, note->comm, COMM_SIZE);
	stack_send(note->origin.stack, event->time);
	if (!send_with_names(event, false))
		answer->result = SHM_LISTING_FAILED;
	else if (answer_must_pause(event))
		answer->result = SHM_LISTING_HAS_MORE;
	else
		return LOOP_ON;
	return LOOP_DONE;
}

/* Sends what the account with that serial has left. Asked again by that number, it goes on. */
SEC("raw_tp")
int list_shm(const struct shm_question *question)
{
	struct scratch *scratch = scratch_take();
	struct shm_answer answer = { { question->serial, question->number },
				     scratch,
				     opaque_zero() + SHM_LISTING_WHOLE };

	if (!scratch)
		return SHM_LISTING_FAILED;
	scratch->held.head = (struct event_head){ .type = EVENT_SHM, .requested = true };
	scratch->held.time = bpf_ktime_get_ns();
	scratch->held.maker_exe = scratch->held.inode = scratch->held.cloexec = 0;
	bpf_for_each_map_elem(&shm_notes, list_note, &answer, 0);
	scratch_give_back(scratch);
	return (int)answer.result;
}

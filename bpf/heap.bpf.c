// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * The heap blocks and anonymous mappings that some processes have made and not yet freed, each with
 * its stack. Only the second pass of a soak loads these programs.
 */
#include "stacks.h"

#include "heap_types.h"

#define PROT_NONE 0
#define MAP_FIXED 0x10
#define MAP_ANONYMOUS 0x20

struct block_key {
	__u64 address;
	__u32 proc, serial;
};

struct block {
	__u64 stack; /* holds a reference */
	__u64 bytes;
	__u64 period;
};

/* By a thread's slot: the outermost call into the allocator that it is in. */
struct allocator_call {
	__u64 kind; /* enum heap_call */
	__u64 sp, bytes, stack;
	__u64 result_at; /* of posix_memalign() */
	__u64 last_freed;
};

MAP(heap_blocks, HASH, struct block_key, struct block, 1, BPF_F_NO_PREALLOC);
MAP(heap_mappings, HASH, struct block_key, struct block, 1, BPF_F_NO_PREALLOC);
/* By stack. survey_heap() fills it, and the loader empties it. */
MAP(heap_survey, HASH, __u64, struct heap_sums, 1, BPF_F_NO_PREALLOC);
ARRAY_OF(allocator_call, heap_calls, call_at, 0)

struct heap_state heap;

struct caller {
	struct thread *thread;
	struct allocator_call *call;
	struct block_key key;
};

static __always_inline bool find_caller(struct caller *caller)
{
	struct thread *thread = heap.period ? member_quickly(bpf_get_current_task_btf()) : nullptr;

	if (!thread)
		return false;

	struct proc *proc = proc_at(thread->proc);

	caller->thread = thread;
	caller->call = call_at(thread->slot);
	if (!proc || !caller->call)
		return false;
	caller->key = (struct block_key){ .proc = thread->proc, .serial = proc->serial };
	return true;
}

/* A tail call leaves the stack pointer as it was. */
static __always_inline bool is_inside(const struct allocator_call *call, __u64 sp)
{
	return call->kind != HEAP_NO_CALL && sp <= call->sp;
}

static __always_inline bool forget(void *map, const struct block_key *key)
{
	struct block *block = bpf_map_lookup_elem(map, key);

	if (!block)
		return false;

	__u64 stack = block->stack;

	if (!(int)bpf_map_delete_elem(map, key))
		stack_reference(stack, -1);
	return true;
}

static __always_inline void remember(void *map, const struct block_key *key,
				     const struct block *block)
{
	/* The address is in use only if its block was freed in a way that has no probe. */
	if ((int)bpf_map_update_elem(map, key, block, BPF_NOEXIST) &&
	    (!forget(map, key) || (int)bpf_map_update_elem(map, key, block, BPF_NOEXIST)))
		atomic_add(&heap.lost, 1);
	else
		stack_reference(block->stack, 1);
}

/* Before the allocator can give the address to another thread. */
static __always_inline void note_free(struct caller *caller, __u64 address)
{
	caller->key.address = address;
	if (!address)
		return;
	/* operator delete may pass its block on to free(). */
	if (!forget(&heap_blocks, &caller->key) && address != caller->call->last_freed)
		atomic_add(&heap.unknown_frees, 1);
	caller->call->last_freed = address;
}

/* The stack is taken here, before a return probe has replaced the return address. */
SEC("uprobe")
int heap_entered(struct pt_regs *regs)
{
	__u64 kind = bpf_get_attach_cookie(regs), sp = frame_registers(regs).sp;
	__u64 first = function_argument(regs, 0), second = function_argument(regs, 1);
	__u64 third = function_argument(regs, 2);
	struct caller caller;

	if (!find_caller(&caller))
		return 0;

	struct allocator_call *call = caller.call;

	/* operator new may have thrown since, so a call inside it takes its place. */
	if (is_inside(call, sp) && call->kind != HEAP_NEW)
		return 0;
	if (kind == HEAP_FREE || kind == HEAP_REALLOC)
		note_free(&caller, first);
	if (kind == HEAP_FREE)
		return 0;
	call->bytes = kind == HEAP_MALLOC || kind == HEAP_NEW ? first
		      : kind == HEAP_CALLOC		      ? first * second
		      : kind == HEAP_POSIX_MEMALIGN	      ? third
							      : second;
	call->kind = kind;
	call->sp = sp;
	call->result_at = first;
	stack_assign(&call->stack, stack_capture(caller.thread));
	return 0;
}

/* Runs after a return, or in operator new just before it. */
SEC("uprobe")
int heap_returned(struct pt_regs *regs)
{
	__u64 sp = frame_registers(regs).sp, result = function_result(regs);
	struct caller caller;

	if (!find_caller(&caller))
		return 0;

	struct allocator_call *call = caller.call;
	struct block block = { call->stack, call->bytes, heap.period };

	if (call->kind == HEAP_NO_CALL || sp < call->sp)
		return 0;
	if (call->kind != HEAP_POSIX_MEMALIGN)
		caller.key.address = result;
	else if (!(int)result)
		bpf_probe_read_user(&caller.key.address, sizeof(__u64), (void *)call->result_at);
	call->kind = HEAP_NO_CALL;
	if (caller.key.address)
		remember(&heap_blocks, &caller.key, &block);
	return 0;
}

struct unmapping {
	struct block_key from;
	__u64 end;
};

/* What is left on either side keeps its stack and its age. */
static long cut_mapping(void *map, struct block_key *key, struct block *mapping,
			struct unmapping *gone)
{
	struct block_key at = *key;
	struct block rest = *mapping;
	__u64 start = at.address, end = start + rest.bytes;

	if (at.serial != gone->from.serial || end <= gone->from.address || start >= gone->end)
		return LOOP_ON;
	if (end > gone->end) {
		at.address = gone->end;
		rest.bytes = end - gone->end;
		remember(&heap_mappings, &at, &rest);
	}
	at.address = start;
	if (start < gone->from.address)
		mapping->bytes = gone->from.address - start;
	else
		forget(&heap_mappings, &at);
	return LOOP_ON;
}

static __always_inline __u64 whole_pages(__u64 bytes)
{
	return (bytes + PAGE_SIZE - 1) & ~(PAGE_SIZE - 1ULL);
}

static __always_inline void note_unmapping(struct caller *caller, __u64 address, __u64 bytes)
{
	caller->key.address = address;

	struct unmapping gone = { caller->key, address + bytes };
	struct block *mapping = bpf_map_lookup_elem(&heap_mappings, &caller->key);

	if (mapping && mapping->bytes == bytes)
		forget(&heap_mappings, &caller->key);
	else
		bpf_for_each_map_elem(&heap_mappings, cut_mapping, &gone, 0);
}

/* In a process without probes, malloc()'s own mappings would be taken for its caller's. */
static __always_inline bool has_probes(__u32 serial)
{
	for (int i = 0; i < HEAP_PROCS; i++)
		if (heap.procs[i] == serial)
			return true;
	return false;
}

/* The heap of a garbage collector is reserved with PROT_NONE, and then mapped with MAP_FIXED. */
static __always_inline bool maps_fresh_memory(const struct pt_regs *regs)
{
	return syscall_argument(regs, 2) != PROT_NONE &&
	       (syscall_argument(regs, 3) & (MAP_ANONYMOUS | MAP_FIXED)) == MAP_ANONYMOUS;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(heap_mapped, struct pt_regs *regs, long result)
{
	__s64 number = syscall_number(regs);
	struct caller caller;

	if ((number != heap.mmap && number != heap.munmap && number != heap.mremap) || result < 0 ||
	    in_32_bit_syscall(bpf_get_current_task_btf()) || !find_caller(&caller) ||
	    !has_probes(caller.key.serial) || is_inside(caller.call, frame_registers(regs).sp))
		return 0;

	struct block mapping = { .bytes = whole_pages(syscall_argument(regs, 1)),
				 .period = heap.period };

	if (number != heap.mmap)
		note_unmapping(&caller, syscall_argument(regs, 0), mapping.bytes);
	if (number == heap.mremap)
		mapping.bytes = whole_pages(syscall_argument(regs, 2));
	else if (number != heap.mmap || !maps_fresh_memory(regs))
		return 0;
	mapping.stack = stack_capture(caller.thread);
	caller.key.address = result;
	remember(&heap_mappings, &caller.key, &mapping);
	return 0;
}

static long add_block(void *map, struct block_key *key, struct block *block, __u64 *is_mapped)
{
	struct heap_sums none = { .is_mapped = *is_mapped };
	struct proc *proc = proc_at(key->proc);
	__u64 stack = block->stack;

	if (!proc || proc->serial != key->serial || proc->flags & PROC_ENDED)
		return LOOP_ON;
	bpf_map_update_elem(&heap_survey, &stack, &none, BPF_NOEXIST);

	struct heap_sums *sums = bpf_map_lookup_elem(&heap_survey, &stack);

	if (!sums) {
		atomic_add(&heap.lost, 1);
		return LOOP_ON;
	}

	__u64 age = heap.period - block->period;
	struct heap_amount *amount = age == HEAP_RECENT ? &sums->ages[HEAP_RECENT]
				     : age == HEAP_OLD	? &sums->ages[HEAP_OLD]
							: &sums->ages[HEAP_OLDEST];

	amount->bytes += block->bytes;
	amount->blocks++;
	return LOOP_ON;
}

SEC("raw_tp")
int survey_heap(void *context)
{
	__u64 is_mapped = false;

	bpf_for_each_map_elem(&heap_blocks, add_block, &is_mapped, 0);
	is_mapped = true;
	bpf_for_each_map_elem(&heap_mappings, add_block, &is_mapped, 0);
	return 1;
}

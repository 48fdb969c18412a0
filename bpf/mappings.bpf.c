// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * No hook sees a mapping go, so notes are never deleted. They are in a table with open addressing,
 * where a new one takes the first place whose mapping no longer exists.
 */
#include "mappings.h"
#include "regions.h"
#include "stacks.h"

#define PROT_EXEC 4
#define MAP_SHARED 1
#define MAPPING_NOTES 16384
#define PROBES 64
#define PAGE_NUMBER_BITS 40

struct mapping_note {
	__u64 key; /* a process's slot, and below it the number of the first page; or 0 */
	struct origin origin;
};

MAP(mapping_notes, ARRAY, __u32, struct mapping_note, MAPPING_NOTES, 0);

struct probing {
	__u64 key;
	__u64 found; /* the index of a note, plus 1 */
};

static __always_inline struct probing probing_for(const struct proc *proc, __u64 address)
{
	return (struct probing){ (__u64)proc->slot << PAGE_NUMBER_BITS | address / SMALLEST_PAGE,
				 opaque_zero() };
}

static __always_inline struct mapping_note *note_at(__u32 index)
{
	return bpf_map_lookup_elem(&mapping_notes, &index);
}

/* An odd stride reaches every place, and keys that meet once do not go on together. */
static __always_inline __u32 place_of(__u64 key, __u32 probe)
{
	__u64 hash = mix(mix(key, 0), 0);

	return (hash + probe * (hash >> 32 | 1)) % MAPPING_NOTES;
}

__weak int mapping_exists(__u64 key)
{
	struct proc *proc = proc_at(key >> PAGE_NUMBER_BITS);
	__u64 address = key % (1ULL << PAGE_NUMBER_BITS) * SMALLEST_PAGE;
	struct region region = {};

	if (!proc || !proc->leader || proc->flags & PROC_ENDED)
		return false;
	/* In doubt, it does. */
	if (!region_find(&region, (__u64)READ(AS(task_struct, proc->leader), mm), address))
		return true;
	return region.vma && region.first == address &&
	       READ(AS(vm_area_struct, region.vma), vm_flags) & VM_MAYSHARE;
}

static long claim_place(__u64 probe, struct probing *probing)
{
	__u32 index = place_of(probing->key, probe);
	struct mapping_note *note = note_at(index);

	if (!note)
		return LOOP_DONE;

	__u64 key = *(volatile __u64 *)&note->key;

	if (key != probing->key &&
	    (mapping_exists(key) || !compare_and_swap(&note->key, key, probing->key)))
		return LOOP_ON;
	probing->found = index + 1;
	return LOOP_DONE;
}

/* Returns what probing.found does. Not inlined, so that its variables are off the stack's deep
 * path. */
__weak __u32 mapping_note_claim(const struct proc *proc, __u64 address)
{
	if (!proc)
		return 0;

	struct probing probing = probing_for(proc, address);

	bpf_loop(PROBES, claim_place, &probing, 0);
	return probing.found;
}

__weak int mapping_made(struct thread *thread, __u64 address, __u32 protection, __u32 flags)
{
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	if (!proc)
		return 0;
	if (protection & PROT_EXEC)
		proc->image = next_serial();
	if (!(flags & MAP_SHARED))
		return 0;

	struct mapping_note *note = note_at(mapping_note_claim(proc, address) - 1);

	if (note)
		origin_stamp(&note->origin, thread, bpf_ktime_get_ns(), stack_if_wanted(thread));
	else
		__sync_fetch_and_or(&proc->flags, PROC_LOST_MAPPING);
	return 0;
}

/* Of two notes with one key, the first on the way is the newer. */
static long find_place(__u64 probe, struct probing *probing)
{
	__u32 index = place_of(probing->key, probe);
	struct mapping_note *note = note_at(index);

	if (!note || !note->key)
		return LOOP_DONE;
	if (note->key != probing->key)
		return LOOP_ON;
	probing->found = index + 1;
	return LOOP_DONE;
}

__weak int mapping_origin(const struct proc *proc, __u64 address, struct origin *origin)
{
	if (!proc || !origin)
		return false;

	struct probing probing = probing_for(proc, address);

	bpf_loop(PROBES, find_place, &probing, 0);

	const struct mapping_note *note = note_at(probing.found - 1);

	/* An older note is that of an earlier process in the same slot. */
	if (!note || note->origin.time < proc->origin.time)
		return false;
	*origin = note->origin;
	return true;
}

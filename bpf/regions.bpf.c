// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * Looks an address up in an address space's maple tree, as the kernel's own RCU readers do.
 * bpf_find_vma() would fail whenever another thread holds the mmap lock, and all but once in a
 * tick.
 */
#include "regions.h"

#define MAX_HEIGHT 8
#define NODE_MASK 255ULL
#define INNER_PIVOTS 9

/* A node is its parent, its pivots, and then one slot more than it has pivots. */
enum node_type {
	NODE_LEAF = 1,
	NODE_RANGE,
	NODE_INNER
};

/* Leaves in region->vma what lies one level below it. */
__weak int region_descend(struct region *region)
{
	if (!region)
		return 0;

	__u64 node = region->vma & ~NODE_MASK, type = region->vma >> 3 & 15;
	__u64 count = type == NODE_INNER ? INNER_PIVOTS : PIVOTS, slots = node + 8 * (1 + count);

	if (type < NODE_LEAF || type > NODE_INNER ||
	    bpf_probe_read_kernel(region->pivots, sizeof(region->pivots), (void *)node + 8))
		return 0;
	if (type == NODE_INNER)
		region->pivots[INNER_PIVOTS] = 0;

	/* A pivot is the last address of its slot; 0 stands for the end of the node. */
	__u64 before = region->address - 1;

#pragma unroll
	for (int i = 0; i < PIVOTS; i++) {
		__u64 pivot = region->pivots[i];

		if (pivot - 1 >= before) {
			region->last = pivot ? pivot : region->last;
			break;
		}
		region->first = pivot + 1;
		slots += 8;
	}
	region->vma = read_word(slots);
	return (int)type;
}

__weak int region_find(struct region *region, __u64 mm, __u64 address)
{
	if (!region)
		return false;
	region->address = address;
	region->first = 0;
	region->last = ~0ULL;
	region->vma = (__u64)READ(AS(mm_struct, mm), mm_mt.ma_root);
	for (int height = 0; height < MAX_HEIGHT; height++) {
		int type = region_descend(region);

		if (!type)
			return false;
		if (type == NODE_LEAF)
			break;
	}

	/* A writer may have been at work; then the mapping does not agree with the tree. */
	struct vm_area_struct *vma = AS(vm_area_struct, region->vma);

	return !vma ||
	       (READ(vma, vm_start) == region->first && READ(vma, vm_end) == region->last + 1);
}

/*
 * For each type that it relocates, libbpf searches all of the kernel's 140,000: 25 ms for each
 * object. This does at run time what `bpftool gen min_core_btf` does, so that it searches 300.
 */
#include "kernel/btf_subset.h"

#include <errno.h>
#include <search.h>
#include <string.h>

#include "base/memory.h"

struct subset {
	const struct btf *kernel;
	struct btf *btf;
	int *copies; /* by the kernel's id */
	int pointer;
	bool failed;
};

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the kernel's structs nest by value. */
static int copy_type(struct subset *subset, __u32 id)
{
	const struct btf_type *type = btf__type_by_id(subset->kernel, id);

	if (!id || subset->copies[id])
		return subset->copies[id];
	/* No relocation looks through a pointer. */
	if (btf_is_ptr(type))
		return subset->pointer;

	int copy = subset->copies[id] = btf__add_type(subset->btf, subset->kernel, type);

	if (copy < 0) {
		subset->failed = true;
		return 0;
	}
	/* The copy still holds the kernel's ids, and moves whenever another type is added. */
	for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		int member = copy_type(subset, btf_members(type)[i].type);

		btf_members(btf__type_by_id(subset->btf, copy))[i].type = member;
	}
	if (btf_is_array(type)) {
		struct btf_array array = { copy_type(subset, btf_array(type)->type),
					   copy_type(subset, btf_array(type)->index_type),
					   btf_array(type)->nelems };

		*btf_array(btf__type_by_id(subset->btf, copy)) = array;
	} else if (btf_is_typedef(type) || btf_is_mod(type)) {
		int inner = copy_type(subset, type->type);

		((struct btf_type *)btf__type_by_id(subset->btf, copy))->type = inner;
	}
	return copy;
}

/* The name by which CO-RE matches a type, which is without a ___suffix. False if it has none. */
static bool core_name(const struct btf *btf, __u32 id, char *name, size_t size)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	if (!type->name_off ||
	    !(btf_is_composite(type) || btf_is_typedef(type) || btf_is_any_enum(type)) ||
	    !memccpy(name, btf__name_by_offset(btf, type->name_off), 0, size))
		return false;
	*(strstr(name, "___") ?: strchr(name, 0)) = 0;
	return true;
}

int btf_subset_write(const struct btf *kernel, const struct btf *ours, int fd)
{
	auto_free int *copies = must(calloc(btf__type_cnt(kernel), sizeof(*copies)));
	auto_free char (*names)[64] = must(calloc(btf__type_cnt(ours), sizeof(*names)));
	struct subset subset = { kernel, must(btf__new_empty()), copies, 0, false };
	struct hsearch_data wanted = {};
	char name[sizeof(*names)];
	ENTRY *found;

	if (!hcreate_r(2UL * btf__type_cnt(ours), &wanted))
		out_of_memory();
	for (__u32 id = 1; id < btf__type_cnt(ours); id++)
		if (core_name(ours, id, names[id], sizeof(name)))
			hsearch_r((ENTRY){ .key = names[id] }, ENTER, &found, &wanted);
	subset.pointer = btf__add_ptr(subset.btf, 0);
	subset.failed = subset.pointer < 0;
	for (__u32 id = 1, count = btf__type_cnt(kernel); id < count; id++)
		if (core_name(kernel, id, name, sizeof(name)) &&
		    hsearch_r((ENTRY){ .key = name }, FIND, &found, &wanted))
			copy_type(&subset, id);
	hdestroy_r(&wanted);

	__u32 size;
	const void *bytes = subset.failed ? nullptr : btf__raw_data(subset.btf, &size);
	bool written = bytes && write(fd, bytes, size) == size;

	btf__free(subset.btf);
	return written ? 0 : -EIO;
}

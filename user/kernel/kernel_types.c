/*
 * libbpf copies the kernel's 140,000 types and goes through all of them for each type that it
 * relocates and each hook that it finds, which takes longer than the rest of a run may. So we read
 * them in place, once, and give libbpf the few dozen that matter.
 */
#include "kernel/kernel_types.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/memory.h"

#define NAME_SLOTS 2048

struct kernel_types {
	char *bytes;
	size_t size;
	const char *names;
	const struct btf_type **by_id;
	uint32_t count;
};

/* How much follows a type of each kind: once, and for each member. */
static const struct {
	uint8_t once, each;
} trailers[] = {
	[BTF_KIND_INT] = { sizeof(uint32_t), 0 },
	[BTF_KIND_ARRAY] = { sizeof(struct btf_array), 0 },
	[BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
	[BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
	[BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
	[BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
	[BTF_KIND_VAR] = { sizeof(struct btf_var), 0 },
	[BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
	[BTF_KIND_DECL_TAG] = { sizeof(struct btf_decl_tag), 0 },
	[BTF_KIND_ENUM64] = { 0, sizeof(struct btf_enum64) },
};

/* Before 6.16 the file cannot be mapped, and gives a page a read. */
static char *map_or_read(int fd, size_t size)
{
	char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes != MAP_FAILED)
		return bytes;
	bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		     -1, 0);
	if (bytes == MAP_FAILED)
		return NULL;
	for (ssize_t done = 0, got; (size_t)done < size; done += got) {
		got = read(fd, bytes + done, size - done);
		if (got <= 0) {
			munmap(bytes, size);
			return NULL;
		}
	}
	return bytes;
}

static int index_types(struct kernel_types *types)
{
	const struct btf_header *header = (const void *)types->bytes;

	if (types->size < sizeof(*header) || header->magic != BTF_MAGIC ||
	    (size_t)header->hdr_len + header->type_off + header->type_len > types->size ||
	    (size_t)header->hdr_len + header->str_off + header->str_len > types->size)
		return fail(EINVAL, BTF_PATH " is not BTF");

	const char *at = types->bytes + header->hdr_len + header->type_off;
	const char *end = at + header->type_len;
	static const struct btf_type nothing;

	types->names = types->bytes + header->hdr_len + header->str_off;
	types->by_id = must(calloc(header->type_len / sizeof(nothing) + 1, sizeof(void *)));
	types->by_id[types->count++] = &nothing;
	while (at + sizeof(nothing) <= end) {
		const struct btf_type *type = (const void *)at;
		size_t kind = btf_kind(type);

		if (kind >= ARRAY_SIZE(trailers))
			return fail(ENOTSUP, "the kernel's BTF has types of a new kind, %zu", kind);
		types->by_id[types->count++] = type;
		at += sizeof(*type) + trailers[kind].once +
		      (size_t)trailers[kind].each * btf_vlen(type);
	}
	return 0;
}

int kernel_types_open(struct kernel_types **result)
{
	auto_close int fd = open(BTF_PATH, O_RDONLY | O_CLOEXEC);
	struct stat status;
	char *bytes = fd < 0 || fstat(fd, &status) ? NULL : map_or_read(fd, status.st_size);

	if (!bytes)
		return fail_errno("cannot read " BTF_PATH);

	struct kernel_types *types = must(malloc(sizeof(*types)));

	*types = (struct kernel_types){ .bytes = bytes, .size = status.st_size };

	int error = index_types(types);

	if (error)
		kernel_types_free(types);
	else
		*result = types;
	return error;
}

void kernel_types_free(struct kernel_types *types)
{
	if (!types)
		return;
	munmap(types->bytes, types->size);
	free(types->by_id);
	free(types);
}

static bool has_member(const struct kernel_types *types, const struct btf_type *type,
		       const char *name)
{
	for (int i = 0; i < btf_vlen(type); i++)
		if (!strcmp(types->names + btf_members(type)[i].name_off, name))
			return true;
	return false;
}

void kernel_types_find(const struct kernel_types *types, struct wanted_type *wanted, size_t count)
{
	uint32_t kinds_by_initial[UINT8_MAX + 1] = { 0 }, kinds = 0;

	for (size_t i = 0; i < count; i++) {
		kinds_by_initial[(uint8_t)wanted[i].name[0]] |= 1U << wanted[i].kind;
		kinds |= 1U << wanted[i].kind;
	}
	for (size_t id = 1, missing = count; id < types->count && missing; id++) {
		const char *name = types->names + types->by_id[id]->name_off;
		int kind = btf_kind(types->by_id[id]);

		if (!(kinds >> kind & 1) || !(kinds_by_initial[(uint8_t)*name] >> kind & 1))
			continue;
		for (size_t i = 0; i < count; i++) {
			if (wanted[i].kind != kind || wanted[i].id ||
			    strcmp(wanted[i].name, name) != 0 ||
			    (wanted[i].member &&
			     !has_member(types, types->by_id[id], wanted[i].member)))
				continue;
			wanted[i].id = id;
			missing--;
		}
	}
}

struct subset {
	const struct kernel_types *types;
	struct btf *btf;
	int *copies; /* by the kernel's id */
	int pointer;
};

static int copy_type(struct subset *subset, uint32_t id);

/* NOLINTBEGIN(misc-no-recursion): as deep as the kernel's structs nest by value. */
static int copy_record(struct subset *subset, const struct btf_type *type, const char *name)
{
	const struct btf_member *members = btf_members(type);

	/* A record's fields must be added with no other type in between. */
	for (int i = 0; i < btf_vlen(type); i++)
		copy_type(subset, members[i].type);

	int copy = (btf_is_union(type) ? btf__add_union : btf__add_struct)(subset->btf, name,
									   type->size);

	for (int i = 0; i < btf_vlen(type) && copy > 0; i++)
		if (btf__add_field(subset->btf, subset->types->names + members[i].name_off,
				   subset->copies[members[i].type], btf_member_bit_offset(type, i),
				   btf_member_bitfield_size(type, i)))
			return -EINVAL;
	return copy;
}

static int copy_anew(struct subset *subset, const struct btf_type *type)
{
	const char *name = subset->types->names + type->name_off;

	switch (btf_kind(type)) {
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		return copy_record(subset, type, name);
	case BTF_KIND_INT:
		return btf__add_int(subset->btf, name, type->size, btf_int_encoding(type));
	case BTF_KIND_FLOAT:
		return btf__add_float(subset->btf, name, type->size);
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		return btf__add_enum(subset->btf, name, type->size);
	case BTF_KIND_ARRAY:
		return btf__add_array(subset->btf, copy_type(subset, btf_array(type)->index_type),
				      copy_type(subset, btf_array(type)->type),
				      btf_array(type)->nelems);
	case BTF_KIND_TYPEDEF:
		return btf__add_typedef(subset->btf, name, copy_type(subset, type->type));
	default:
		/* No relocation looks through a pointer, so one stands for all. */
		return btf_is_mod(type) ? copy_type(subset, type->type) : subset->pointer;
	}
}

static int copy_type(struct subset *subset, uint32_t id)
{
	if (!subset->copies[id])
		subset->copies[id] = copy_anew(subset, subset->types->by_id[id]);
	return subset->copies[id];
}
/* NOLINTEND(misc-no-recursion) */

static bool may_be_relocated(const struct btf_type *type)
{
	return type->name_off && (btf_is_composite(type) || btf_is_typedef(type));
}

/* Names that differ only by a ___suffix are the same. A collision costs only a needless copy. */
static uint64_t hash_name(const char *name)
{
	uint64_t hash = 1;

	for (; *name && (name[0] != '_' || name[1] != '_' || name[2] != '_'); name++)
		hash = hash * 31 + (uint8_t)*name;
	return hash | 1ULL << 63;
}

static uint64_t *slot_for(uint64_t slots[NAME_SLOTS], uint64_t hash)
{
	size_t at = hash % NAME_SLOTS;

	while (slots[at] && slots[at] != hash)
		at = (at + 1) % NAME_SLOTS;
	return &slots[at];
}

int kernel_types_write_subset(const struct kernel_types *types, const struct btf *ours, int fd)
{
	auto_free int *copies = must(calloc(types->count, sizeof(*copies)));
	struct subset subset = { types, must(btf__new_empty()), copies, 0 };
	uint64_t names[NAME_SLOTS] = { 0 };
	bool whole = true;

	for (uint32_t id = 1; id < btf__type_cnt(ours); id++) {
		const struct btf_type *type = btf__type_by_id(ours, id);

		if (may_be_relocated(type)) {
			uint64_t hash = hash_name(btf__name_by_offset(ours, type->name_off));

			*slot_for(names, hash) = hash;
		}
	}
	btf__set_pointer_size(subset.btf, sizeof(void *));
	subset.pointer = btf__add_ptr(subset.btf, 0);
	for (uint32_t id = 1; id < types->count; id++)
		if (may_be_relocated(types->by_id[id]) &&
		    *slot_for(names, hash_name(types->names + types->by_id[id]->name_off)))
			whole &= copy_type(&subset, id) > 0;

	uint32_t size;
	const void *bytes = whole ? btf__raw_data(subset.btf, &size) : NULL;

	int error = bytes ? 0 : fail(EINVAL, "cannot copy the types in " BTF_PATH);

	if (bytes && write(fd, bytes, size) != size)
		error = fail(EFBIG, "cannot write %u bytes to a file in memory; raise 'ulimit -f'",
			     size);
	btf__free(subset.btf);
	return error;
}

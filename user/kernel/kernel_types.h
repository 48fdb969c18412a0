/* What we need of the running kernel's BTF. */
#pragma once

#include <bpf/btf.h>
#include <stdint.h>

#define BTF_PATH "/sys/kernel/btf/vmlinux"

struct kernel_types;

int kernel_types_open(struct kernel_types **types);
void kernel_types_free(struct kernel_types *types);

/* A type that is looked for by name. Its id stays 0 if the kernel has none. */
struct wanted_type {
	const char *name;
	int kind;
	uint32_t id;
	const char *member; /* that it must have, or NULL */
};

/* Looks for all of them in one pass. */
void kernel_types_find(const struct kernel_types *types, struct wanted_type *wanted, size_t count);

/* Writes to `fd` a BTF file with only those of the kernel's types that `ours` has a namesake of. */
int kernel_types_write_subset(const struct kernel_types *types, const struct btf *ours, int fd);

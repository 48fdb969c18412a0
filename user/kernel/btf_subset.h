#pragma once

#include <bpf/btf.h>

/*
 * Writes to `fd` those of the kernel's types that have the name of one of `ours`, for libbpf's
 * btf_custom_path. Type ids change, and all pointers become void pointers.
 */
int btf_subset_write(const struct btf *kernel, const struct btf *ours, int fd);

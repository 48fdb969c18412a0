/* Small questions about an ELF file. Each has an empty answer when the file is damaged. */
#pragma once

#include <gelf.h>

#include "symbols/bytes.h"

/* nullptr unless `fd` is ELF. The result does not need the fd. */
Elf *elf_file_open(int fd);

struct bytes elf_file_bytes(Elf *elf);

/* The address that the linker gave to the code at `offset` in the file. */
bool elf_code_address(Elf *elf, uint64_t offset, uint64_t *address);

/* From a linked address to the end of its segment. */
struct bytes elf_bytes_at(Elf *elf, uint64_t address);

/* The contents of a section. `address` may be nullptr. */
struct bytes elf_section(Elf *elf, const char *name, uint64_t *address);

struct elf_symbols {
	Elf *elf;
	Elf_Data *data;
	size_t names;
	int next;
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. */
struct elf_symbols elf_symbols(Elf *elf, uint32_t type);
bool elf_next_symbol(struct elf_symbols *symbols, GElf_Sym *symbol, const char **name);

#include "symbols/elf_file.h"

Elf *elf_file_open(int fd)
{
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, nullptr);

	if (elf_kind(elf) == ELF_K_ELF && !elf_cntl(elf, ELF_C_FDREAD))
		return elf;
	elf_end(elf);
	return nullptr;
}

struct bytes elf_file_bytes(Elf *elf)
{
	struct bytes bytes = {};

	bytes.data = (const uint8_t *)elf_rawfile(elf, &bytes.size);
	return bytes;
}

static struct bytes file_part(Elf *elf, uint64_t offset, uint64_t size)
{
	struct bytes bytes = bytes_from(elf_file_bytes(elf), offset);

	if (bytes.size > size)
		bytes.size = size;
	return bytes;
}

bool elf_code_address(Elf *elf, uint64_t offset, uint64_t *address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
		    offset - segment.p_offset < segment.p_filesz) {
			*address = offset - segment.p_offset + segment.p_vaddr;
			return true;
		}
	}
	return false;
}

struct bytes elf_bytes_at(Elf *elf, uint64_t address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
			return bytes_from(file_part(elf, segment.p_offset, segment.p_filesz),
					  address - segment.p_vaddr);
	return (struct bytes){};
}

struct bytes elf_section(Elf *elf, const char *name, uint64_t *address)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return (struct bytes){};
	for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;

		const char *found = elf_strptr(elf, names, header.sh_name);

		if (found && !strcmp(found, name)) {
			if (address)
				*address = header.sh_addr;
			return file_part(elf, header.sh_offset, header.sh_size);
		}
	}
	return (struct bytes){};
}

struct elf_symbols elf_symbols(Elf *elf, uint32_t type)
{
	GElf_Shdr header;

	for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == type)
			return (struct elf_symbols){ elf, elf_getdata(section, nullptr),
						     header.sh_link, 0 };
	return (struct elf_symbols){};
}

bool elf_next_symbol(struct elf_symbols *symbols, GElf_Sym *symbol, const char **name)
{
	if (!gelf_getsym(symbols->data, symbols->next++, symbol))
		return false;
	*name = elf_strptr(symbols->elf, symbols->names, symbol->st_name);
	if (!*name)
		*name = "";
	return true;
}

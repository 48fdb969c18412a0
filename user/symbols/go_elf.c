#include "symbols/go_elf.h"

#include "base/memory.h"
#include "symbols/elf_file.h"

/* Offsets in runtime.moduledata, which starts with a pointer to the table. */
#define MODULEDATA_NAMES 8
#define MODULEDATA_TEXT 176
#define MODULEDATA_SIZE_MAX 1024

/* In a PIE, an external linker merges the table into .data.rel.ro. */
static bool parse_table(struct go_table *table, Elf *elf, uint64_t *address)
{
	static const char *const homes[] = { ".gopclntab", ".data.rel.ro.gopclntab",
					     ".data.rel.ro" };

	for (size_t i = 0; i < ARRAY_SIZE(homes); i++) {
		struct bytes section = elf_section(elf, homes[i], address);

		for (size_t at = 0; at < section.size; at += 8, *address += 8)
			if (go_table_parse(table, bytes_from(section, at)))
				return true;
	}
	return false;
}

static struct bytes find_moduledata(const struct go_table *table, Elf *elf, uint64_t address)
{
	static const char *const homes[] = { ".go.module", ".noptrdata" };

	for (size_t i = 0; i < ARRAY_SIZE(homes); i++) {
		struct bytes section = elf_section(elf, homes[i], nullptr);

		for (size_t at = 0; at < section.size; at += 8)
			if (bytes_u64(section, at) == address &&
			    elf_bytes_at(elf, bytes_u64(section, at + MODULEDATA_NAMES)).data ==
				    table->names.data)
				return bytes_from(section, at);
	}
	return (struct bytes){};
}

/* Go moves this pointer from release to release, so each is tried. */
static struct bytes find_funcdata(struct go_table table, Elf *elf, struct bytes moduledata)
{
	for (size_t at = MODULEDATA_TEXT; at < MODULEDATA_SIZE_MAX; at += 8) {
		table.funcdata = elf_bytes_at(elf, bytes_u64(moduledata, at));
		if (go_funcdata_fits(&table))
			return table.funcdata;
	}
	return (struct bytes){};
}

bool go_table_find(struct go_table *table, Elf *elf)
{
	uint64_t address = 0;

	if (!elf_section(elf, ".noptrdata", nullptr).size || !parse_table(table, elf, &address))
		return false;

	struct bytes moduledata = find_moduledata(table, elf, address);

	if (moduledata.size) {
		table->text = bytes_u64(moduledata, MODULEDATA_TEXT);
		table->funcdata = find_funcdata(*table, elf, moduledata);
	}
	/* Some linkers leave pointers zero until they are relocated. The names are still good. */
	if (!table->text)
		table->text = UINT64_MAX / 2;
	return true;
}

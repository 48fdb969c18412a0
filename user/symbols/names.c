#include "symbols/names.h"

#include <libiberty/demangle.h>

#include "symbols/elf_file.h"

char *name_demangled(const char *symbol)
{
	return symbol ? cplus_demangle(symbol, DMGL_AUTO | DMGL_ANSI) : nullptr;
}

char *name_readable(const char *symbol)
{
	static const char *const suffixes[] = { "@",	       ".cold",	     ".part.", ".isra.",
						".constprop.", ".lto_priv.", ".llvm." };

	if (!symbol)
		return nullptr;

	auto_free char *name = must(strdup(symbol));

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		char *suffix = strstr(name, suffixes[i]);

		/* Rust's older mangling writes "::" as "..". */
		if (suffix && suffix > name && suffix[-1] != '.')
			*suffix = '\0';
	}

	char *demangled = name_demangled(name);

	return demangled ? demangled : take(name);
}

/* Of several names for one function, the public one: open, not __libc_open64. */
static uint64_t merit(const GElf_Sym *symbol, const char *name)
{
	uint64_t length = strcspn(name, "@");

	return (uint64_t)(GELF_ST_BIND(symbol->st_info) != STB_LOCAL) << 17 |
	       (uint64_t)(*name != '_') << 16 | (length < UINT16_MAX ? UINT16_MAX - length : 0);
}

void symbol_table_load(struct symbol_table *table, Elf *elf, Elf *debug)
{
	struct elf_symbols symbols = elf_symbols(elf, SHT_SYMTAB);
	const char *name;
	GElf_Sym symbol;

	if (!symbols.data)
		symbols = elf_symbols(debug, SHT_SYMTAB);
	if (!symbols.data)
		symbols = elf_symbols(elf, SHT_DYNSYM);
	while (elf_next_symbol(&symbols, &symbol, &name)) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
		    !*name)
			continue;
		/* A symbol with no size names its own address, not whatever follows it. */
		ranges_add(&table->ranges, symbol.st_value,
			   symbol.st_value + (symbol.st_size ? symbol.st_size : 1),
			   (symbol.st_size ? merit(&symbol, name) << 32 : 0) | table->names.count);
		*vec_push(&table->names) = name;
	}
	ranges_sort(&table->ranges);
}

const char *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	const struct range *range = ranges_find(&table->ranges, address);

	return range ? table->names.items[(uint32_t)range->item] : nullptr;
}

void symbol_table_clear(struct symbol_table *table)
{
	vec_free(&table->ranges.list);
	vec_free(&table->names);
}

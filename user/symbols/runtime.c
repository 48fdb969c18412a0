#include "symbols/runtime.h"

#include "base/memory.h"
#include "symbols/elf_file.h"
#include "symbols/go_elf.h"

static const struct sanitizer {
	enum runtime runtime;
	const char *entry;   /* what instrumented code calls first */
	const char *message; /* in its runtime and in no other's */
} sanitizers[] = {
	{ RUNTIME_ASAN, "__asan_init", "Shadow memory range interleaves" },
	{ RUNTIME_TSAN, "__tsan_init", "ThreadSanitizer: unexpected memory mapping" },
	{ RUNTIME_MSAN, "__msan_init", "MemorySanitizer can not mmap the shadow memory" },
};

static enum runtime runtime_by_message(Elf *elf)
{
	struct bytes text = elf_section(elf, ".rodata", nullptr);

	for (size_t i = 0; text.size && i < ARRAY_SIZE(sanitizers); i++)
		if (memmem(text.data, text.size, sanitizers[i].message,
			   strlen(sanitizers[i].message)))
			return sanitizers[i].runtime;
	return RUNTIME_PLAIN;
}

/* A sanitized program is always dynamically linked, so its dynamic symbols survive stripping. */
enum runtime runtime_of(Elf *elf)
{
	struct elf_symbols symbols = elf_symbols(elf, SHT_DYNSYM);
	bool own_malloc = false;
	struct go_table go;
	const char *name;
	GElf_Sym symbol;

	if (go_table_find(&go, elf) && go_has_function(&go, "runtime.racecall"))
		return RUNTIME_GO_RACE;
	while (elf_next_symbol(&symbols, &symbol, &name)) {
		own_malloc |= symbol.st_shndx != SHN_UNDEF && !strcmp(name, "malloc");
		if (GELF_ST_BIND(symbol.st_info) != STB_GLOBAL)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(sanitizers); i++)
			if (!strcmp(name, sanitizers[i].entry))
				return sanitizers[i].runtime;
	}
	/* gcc's static runtimes export no entry, but they replace malloc and start before libc. */
	if (own_malloc && elf_section(elf, ".preinit_array", nullptr).size)
		return runtime_by_message(elf);
	return RUNTIME_PLAIN;
}

#include "runtimes/go_layout.h"

#include <string.h>

#include "symbols/elf_file.h"

#define SECTION_MAX (256 << 20)
#define FIELDS_MAX 128
#define GOROUTINES_MAX (1 << 26)
#define SCHED_G 16 /* runtime.gobuf begins with sp, pc and g */

/* A section as the process has it: relocated, and with what it has written. */
struct loaded {
	uint64_t address, count;
	uint64_t *words;
};

static void loaded_free(struct loaded *loaded)
{
	free(loaded->words);
}

#define auto_loaded __attribute__((cleanup(loaded_free)))

static struct loaded load(const struct target *target, const char *name)
{
	Elf *elf = target->modules[0].elf;
	struct loaded loaded = {};
	GElf_Shdr header;
	size_t names;

	for (Elf_Scn *section = nullptr;
	     !elf_getshdrstrndx(elf, &names) && (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_size > SECTION_MAX ||
		    strcmp(elf_strptr(elf, names, header.sh_name) ?: "", name) != 0)
			continue;
		loaded.address = header.sh_addr + target->modules[0].bias;
		loaded.words = must(malloc(header.sh_size + 1));
		if (target_read(target, loaded.address, loaded.words, header.sh_size))
			loaded.count = header.sh_size / sizeof(uint64_t);
		break;
	}
	return loaded;
}

/* A name in Go's type information is a byte of flags, a length and the letters. */
static bool is_named(const struct loaded *types, uint64_t address, const char *name)
{
	struct bytes all = { (const uint8_t *)types->words, types->count * sizeof(uint64_t) };
	struct bytes at = bytes_from(all, address - types->address);
	size_t length = strlen(name);

	return at.size >= length + 2 && at.data[1] == length && !memcmp(at.data + 2, name, length);
}

/*
 * The garbage collector needs the types of runtime.g and runtime.m, so every program describes
 * their fields: each by its name, its type and its offset. Two names tell which struct it is.
 */
static const uint64_t *find_fields(const struct loaded *types, const char *first, uint64_t index,
				   const char *other)
{
	for (uint64_t i = 0; i + 3 * (index + 1) <= types->count; i++)
		if (!types->words[i + 2] && is_named(types, types->words[i], first) &&
		    is_named(types, types->words[i + 3 * index], other))
			return &types->words[i];
	return nullptr;
}

static bool find_offset(const struct loaded *types, const uint64_t *fields, const char *name,
			int shift, uint64_t *offset)
{
	for (int i = 0; fields && i < FIELDS_MAX && fields + 3 <= types->words + types->count;
	     i++, fields += 3) {
		*offset = fields[2] >> shift;
		if (is_named(types, fields[0], name))
			return true;
	}
	return false;
}

static bool read_layout(const struct target *target, const char *section, struct go_runtime *go)
{
	auto_loaded struct loaded types = load(target, section);
	const uint64_t *g = find_fields(&types, "stack", 3, "_panic");
	const uint64_t *m = find_fields(&types, "g0", 1, "morebuf");
	/* Go 1.18 doubles the offsets. */
	int shift = g && g[5] == 4 * sizeof(uint64_t);

#define FIELD(name) find_offset(&types, g, #name, shift, &go->g.name)
	return FIELD(m) && FIELD(sched) && FIELD(syscallsp) && FIELD(syscallpc) &&
	       FIELD(atomicstatus) && FIELD(goid) && FIELD(waitreason) && FIELD(gopc) &&
	       FIELD(startpc) && find_offset(&types, m, "procid", shift, &go->m_procid) &&
	       find_offset(&types, m, "gsignal", shift, &go->m_gsignal);
}

/* The longest slice that begins with the main goroutine. */
static void find_goroutines(const struct target *target, struct go_runtime *go)
{
	auto_loaded struct loaded bss = load(target, ".bss");

	for (const uint64_t *slice = bss.words; slice && slice + 3 <= bss.words + bss.count;
	     slice++) {
		if (!slice[0] || slice[1] <= go->count || slice[1] > slice[2] ||
		    slice[2] > GOROUTINES_MAX)
			continue;

		uint64_t g = target_word(target, slice[0]);

		if (g && target_word(target, g + go->g.sched + SCHED_G) == g &&
		    target_word(target, g + go->g.goid) == 1) {
			go->goroutines = slice[0];
			go->count = slice[1];
		}
	}
}

/* An array of strings, whose second entry has been the same in every release. */
static uint64_t find_wait_reasons(const struct target *target)
{
	static const char second[] = "GC assist marking";
	auto_loaded struct loaded data = load(target, ".data");

	for (uint64_t i = 2; i + 2 <= data.count; i++) {
		if (data.words[i - 1] || data.words[i + 1] != strlen(second))
			continue;

		auto_free char *text = target_text(target, data.words[i], strlen(second));

		if (text && !strcmp(text, second))
			return data.address + (i - 2) * sizeof(uint64_t);
	}
	return 0;
}

bool go_runtime_find(const struct target *target, struct go_runtime *go)
{
	static const char *const homes[] = { ".go.type", ".data.rel.ro", ".rodata" };
	size_t home = 0;

	*go = (struct go_runtime){};
	while (home < ARRAY_SIZE(homes) && !read_layout(target, homes[home], go))
		home++;
	if (home == ARRAY_SIZE(homes))
		return false;
	find_goroutines(target, go);
	go->wait_reasons = find_wait_reasons(target);
	return go->count;
}

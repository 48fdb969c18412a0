#include "symbols/image.h"

#include <elfutils/libdwelf.h>
#include <search.h>

#include "base/arch.h"
#include "symbols/elf_file.h"
#include "symbols/go_elf.h"
#include "symbols/protocol.h"
#include "symbols/source.h"

#define MAX_SITES 16384
#define MAX_BUILD_ID 64
#define MAX_FUNCTION_NAME 1024

struct image {
	debug_file_fn *open_debug_file;
	void *context;
	Elf *elf;
	Dwarf_CFI *eh_frame;
	struct go_table go;
	struct python_build python; /* has no name until it is first asked for */

	/* Loaded with the first site that is not Go's. */
	bool described;
	Elf *debug, *supplement;
	Dwarf *dwarf, *supplement_dwarf;
	struct source *source;
	struct symbol_table symbols;

	void *sites;
	size_t site_count;
};

struct image *image_open(int fd, debug_file_fn *open_debug_file, void *context)
{
	struct image *image = must(calloc(1, sizeof(*image)));
	GElf_Ehdr header;

	image->open_debug_file = open_debug_file;
	image->context = context;
	image->elf = elf_file_open(fd);
	if (gelf_getehdr(image->elf, &header) && header.e_machine == ELF_MACHINE) {
		image->eh_frame = dwarf_getcfi_elf(image->elf);
		go_table_find(&image->go, image->elf);
	}
	return image;
}

static void free_site(void *pointer)
{
	struct site *site = pointer;

	vec_foreach(place, &site->places) {
		free(place->function);
		free(place->file);
	}
	vec_free(&site->places);
	free(site->rules);
	free(site);
}

void image_trim(struct image *image)
{
	if (image->site_count < MAX_SITES)
		return;
	tdestroy(take(image->sites), free_site);
	image->site_count = 0;
}

void image_free(struct image *image)
{
	tdestroy(image->sites, free_site);
	symbol_table_clear(&image->symbols);
	source_free(image->source);
	dwarf_cfi_end(image->eh_frame);
	dwarf_end(image->dwarf);
	dwarf_end(image->supplement_dwarf);
	elf_end(image->supplement);
	elf_end(image->debug);
	elf_end(image->elf);
	free(image);
}

struct bytes image_bytes(const struct image *image)
{
	return elf_file_bytes(image->elf);
}

const struct python_build *image_python(struct image *image)
{
	if (!*image->python.name)
		image->python = python_build_of(image->elf);
	return &image->python;
}

static bool has_build_id(Elf *elf, const void *id, ssize_t size)
{
	const void *found;

	return dwelf_elf_gnu_build_id(elf, &found) == size && !memcmp(found, id, size);
}

/* The debug file with this build id: at `path`, or else where such files are indexed. */
static Elf *open_debug(struct image *image, const char *path, const uint8_t *id, ssize_t size)
{
	char hex[2 * MAX_BUILD_ID + 1];

	if (size < 2 || size > MAX_BUILD_ID)
		return nullptr;
	for (ssize_t i = 0; i < size; i++)
		snprintf(hex + 2 * i, 3, "%02x", id[i]);

	auto_free char *indexed = format_string(DEBUG_ROOT ".build-id/%.2s/%s.debug", hex, hex + 2);
	auto_close int fd =
		image->open_debug_file(image->context, path ? path : indexed, nullptr, 0);
	Elf *elf = elf_file_open(fd);

	if (elf && has_build_id(elf, id, size))
		return elf;
	elf_end(elf);
	return nullptr;
}

/* The one that .gnu_debuglink names. A build id, if there is one, is quicker than the checksum. */
static Elf *open_linked(struct image *image, const void *id, ssize_t size)
{
	GElf_Word crc;
	const char *name = dwelf_elf_gnu_debuglink(image->elf, &crc);

	for (enum link_place place = 0; name && place < LINK_PLACES; place++) {
		auto_close int fd = image->open_debug_file(image->context, name, image, place);
		Elf *elf = elf_file_open(fd);
		struct bytes bytes = elf_file_bytes(elf);

		/* A debug file may have its module's name, and then that is found too. */
		if (elf && (size > 0 && elf_section(elf, ".debug_info", nullptr).size
				    ? has_build_id(elf, id, size)
				    : debug_link_crc(bytes.data, bytes.size) == crc))
			return elf;
		elf_end(elf);
	}
	return nullptr;
}

/* dwz moves what the debug files of a package share into a supplement. */
static void load_supplement(struct image *image)
{
	const char *path;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(image->dwarf, &path, &id);

	if (size <= 0)
		return;
	image->supplement = open_debug(image, *path == '/' ? path : nullptr, id, size);
	if (image->supplement)
		image->supplement_dwarf = dwarf_begin_elf(image->supplement, DWARF_C_READ, nullptr);
	if (image->supplement_dwarf)
		dwarf_setalt(image->dwarf, image->supplement_dwarf);
}

static bool is_glibc(Elf *elf)
{
	return elf_section(elf, ".gnu.warning.gets", nullptr).size;
}

static void describe(struct image *image)
{
	const void *id = nullptr;

	image->described = true;
	if (!elf_section(image->elf, ".debug_info", nullptr).size) {
		ssize_t size = dwelf_elf_gnu_build_id(image->elf, &id);

		image->debug = open_debug(image, nullptr, id, size) ?: open_linked(image, id, size);
	}
	symbol_table_load(&image->symbols, image->elf, image->debug);
	/* Most stacks pass through libc, and inflating its DWARF outweighs all the rest. */
	if (image->debug && is_glibc(image->elf))
		return;
	image->dwarf =
		dwarf_begin_elf(image->debug ? image->debug : image->elf, DWARF_C_READ, nullptr);
	if (image->dwarf) {
		load_supplement(image);
		image->source = source_new(image->dwarf);
	}
}

static char *copy(const char *text)
{
	return text ? must(strdup(text)) : nullptr;
}

static bool fill_go_site(struct image *image, struct site *site, uint64_t address)
{
	struct go_place places[MAX_FRAMES];
	struct go_function function;

	if (!go_function_at(&image->go, address, &function))
		return false;

	size_t count = go_places(&image->go, &function, address, places, ARRAY_SIZE(places));

	for (size_t i = 0; i < count; i++)
		*vec_push(&site->places) = (struct place){ copy(places[i].function),
							   copy(places[i].file), places[i].line };
	site->go_frame_size = go_frame_size(&image->go, &function, address);
	site->interrupts = !strcmp(function.name, "runtime.asyncPreempt") ||
			   !strcmp(function.name, "runtime.sigpanic");
	return true;
}

static Dwarf_Frame *find_rules(struct image *image, uint64_t address)
{
	Dwarf_Frame *rules;

	if (image->eh_frame && !dwarf_cfi_addrframe(image->eh_frame, address, &rules))
		return rules;
	if (image->dwarf && !dwarf_cfi_addrframe(dwarf_getcfi(image->dwarf), address, &rules))
		return rules;
	return nullptr;
}

static void fill_native_site(struct image *image, struct site *site, uint64_t address)
{
	if (!image->described)
		describe(image);
	site->rules = find_rules(image, address);
	if (site->rules)
		dwarf_frame_info(site->rules, nullptr, nullptr, &site->interrupts);

	/* A signal handler returns to the very start of its trampoline, one byte on from here. */
	const char *symbol = symbol_table_find(&image->symbols, address + site->interrupts);

	if (image->source)
		source_places(image->source, address + site->interrupts, symbol, &site->places);
	if (!site->places.count && symbol)
		vec_push(&site->places)->function = name_readable(symbol);
	/* Go's own linker takes no C but the standard library's, and leaves it without CFI. */
	if (!site->places.count && image->go.function_count && !image->eh_frame)
		vec_push(&site->places)->function = must(strdup("(cgo)"));
}

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

const struct site *image_site(struct image *image, uint64_t offset)
{
	const struct site blank = { .offset = offset, .go_frame_size = -1 };
	struct site **known = tfind(&blank, &image->sites, compare_sites);
	uint64_t address;

	if (known)
		return *known;

	struct site *site = must(malloc(sizeof(*site)));

	*site = blank;
	if (elf_code_address(image->elf, offset, &address) && !fill_go_site(image, site, address))
		fill_native_site(image, site, address);
	vec_foreach(place, &site->places)
		if (place->function && strlen(place->function) > MAX_FUNCTION_NAME)
			memcpy(place->function + MAX_FUNCTION_NAME - 3, "...", 4);
	must(tsearch(site, &image->sites, compare_sites));
	image->site_count++;
	return site;
}

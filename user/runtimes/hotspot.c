#include "runtimes/hotspot.h"

#include <stddef.h>
#include <string.h>

#define PAGE_BYTES 4096
#define PAGES 1024
#define READS_MAX 30000000
#define MISS_COST 200 /* a system call takes as long as this many cached reads */
#define ENTRIES_MAX 8192
#define TEXT_MAX 128

/* The tables do not describe how lines and scopes are encoded, so a release must be known. */
#define IS_KNOWN(major) ((major) == 17 || ((major) >= 21 && (major) <= 25))

struct cached_page {
	uint64_t number; /* 0 if there is none */
	uint8_t *bytes;
};

#define ROW(member, required, ...) \
	{ offsetof(struct hotspot, at.member), required, { __VA_ARGS__ } },

static const struct wanted {
	size_t member;
	bool required;
	const char *names[2];
} wanted[] = { HOTSPOT_ENTRIES(ROW) };

static const uint8_t *page_at(struct hotspot *vm, uint64_t address)
{
	uint64_t number = address / PAGE_BYTES;
	struct cached_page *page = &vm->pages[(number ^ number / PAGES) % PAGES];

	if (!number || vm->reads_left <= MISS_COST) {
		vm->reads_left = number ? 0 : vm->reads_left;
		return nullptr;
	}
	vm->reads_left--;
	if (page->number != number) {
		vm->reads_left -= MISS_COST;
		page->bytes = page->bytes ?: must(malloc(PAGE_BYTES));
		page->number = target_read(vm->target, number * PAGE_BYTES, page->bytes, PAGE_BYTES)
				       ? number
				       : 0;
	}
	return page->number ? page->bytes : nullptr;
}

uint64_t hotspot_number(struct hotspot *vm, uint64_t address, size_t size)
{
	const uint8_t *page = nullptr;
	uint64_t number = 0;

	for (size_t i = 0; i < size; i++, address++) {
		if (!page || address % PAGE_BYTES == 0)
			page = page_at(vm, address);
		if (!page)
			return 0;
		number |= (uint64_t)page[address % PAGE_BYTES] << 8 * i;
	}
	return number;
}

void hotspot_forget(struct hotspot *vm)
{
	for (size_t i = 0; i < PAGES; i++)
		vm->pages[i].number = 0;
}

char *hotspot_text(struct hotspot *vm, uint64_t address)
{
	char text[TEXT_MAX];
	size_t length = 0;

	while (length < TEXT_MAX && (text[length] = (char)hotspot_number(vm, address + length, 1)))
		length++;
	return length ? must(strndup(text, length)) : nullptr;
}

uint32_t hotspot_packed(struct hotspot *vm, uint64_t *address)
{
	uint32_t excluded = vm->major >= 20; /* later releases keep zero bytes out of the stream */
	uint32_t sum = 0, byte = UINT8_MAX;

	for (int i = 0; i < 5 && byte >= 192; i++) {
		byte = hotspot_number(vm, (*address)++, 1);
		sum += (byte - excluded) << 6 * i;
	}
	return sum;
}

static void learn(struct hotspot *vm, bool *found, const char *name, uint64_t value)
{
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		const char *const *names = wanted[i].names;

		if ((*name == *names[0] && !strcmp(name, names[0])) ||
		    (names[1] && *name == *names[1] && !strcmp(name, names[1]))) {
			memcpy((char *)vm + wanted[i].member, &value, sizeof(value));
			found[i] = true;
		}
	}
}

static uint64_t exported(struct hotspot *vm, const char *suffix)
{
	auto_free char *name = format_string("gHotSpotVM%s", suffix);

	return hotspot_word(vm, target_symbol(vm->target, name));
}

static void learn_fields(struct hotspot *vm, bool *found)
{
	uint64_t entry = exported(vm, "Structs"), stride = exported(vm, "StructEntryArrayStride");
	uint64_t type_at = exported(vm, "StructEntryTypeNameOffset");
	uint64_t field_at = exported(vm, "StructEntryFieldNameOffset");
	uint64_t static_at = exported(vm, "StructEntryIsStaticOffset");
	uint64_t offset_at = exported(vm, "StructEntryOffsetOffset");
	uint64_t address_at = exported(vm, "StructEntryAddressOffset");

	for (int i = 0; i < ENTRIES_MAX; i++, entry += stride) {
		auto_free char *type = hotspot_text(vm, hotspot_word(vm, entry + type_at));
		auto_free char *field = hotspot_text(vm, hotspot_word(vm, entry + field_at));

		if (!type || !field)
			return;

		auto_free char *name = format_string("%s::%s", type, field);
		uint64_t value_at = hotspot_int(vm, entry + static_at) ? address_at : offset_at;

		learn(vm, found, name, hotspot_word(vm, entry + value_at));
	}
}

/* From a table whose entries have a name and a value at fixed offsets. */
static void learn_values(struct hotspot *vm, bool *found, const char *prefix, uint64_t entry,
			 uint64_t stride, uint64_t name_at, uint64_t value_at)
{
	for (int i = 0; i < ENTRIES_MAX; i++, entry += stride) {
		auto_free char *bare = hotspot_text(vm, hotspot_word(vm, entry + name_at));

		if (!bare)
			return;

		auto_free char *name = format_string("%s%s", prefix, bare);

		learn(vm, found, name, hotspot_word(vm, entry + value_at));
	}
}

bool hotspot_open(struct hotspot *vm, const struct target *target)
{
	bool found[ARRAY_SIZE(wanted)] = {};

	if (!target_symbol(target, "gHotSpotVMStructs"))
		return false;
	*vm = (struct hotspot){ .target = target, .reads_left = READS_MAX };
	vm->pages = must(calloc(PAGES, sizeof(*vm->pages)));
	learn_fields(vm, found);
	learn_values(vm, found, "", exported(vm, "Types"), exported(vm, "TypeEntryArrayStride"),
		     exported(vm, "TypeEntryTypeNameOffset"), exported(vm, "TypeEntrySizeOffset"));
	learn_values(vm, found, "-XX:", hotspot_word(vm, vm->at.flags), vm->at.flag_size,
		     vm->at.flag_name, vm->at.flag_address);

	uint32_t major = hotspot_int(vm, vm->at.major);
	bool known = IS_KNOWN(major);

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		known &= found[i] || !wanted[i].required;
	vm->major = known ? major : 0;
	return true;
}

void hotspot_close(struct hotspot *vm)
{
	for (size_t i = 0; i < PAGES; i++)
		free(vm->pages[i].bytes);
	free(vm->pages);
}

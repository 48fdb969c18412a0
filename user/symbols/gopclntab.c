#include "symbols/gopclntab.h"

/* Offsets in the header (runtime.pcHeader). */
enum {
	HEADER_FUNCTION_COUNT = 8,
	HEADER_TEXT = 24,
	HEADER_NAMES = 32,
	HEADER_UNITS = 40,
	HEADER_FILES = 48,
	HEADER_VALUES = 56,
	HEADER_FUNCTIONS = 64,
};

/* Offsets in a function's record (runtime._func); the last two count back from its end. */
enum {
	RECORD_NAME = 4,
	RECORD_PCSP = 16,
	RECORD_PCFILE = 20,
	RECORD_PCLINE = 24,
	RECORD_PCDATA_COUNT = 28,
	RECORD_UNIT = 32,
	RECORD_END_FLAGS = 3,
	RECORD_END_FUNCDATA_COUNT = 1,
};

#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define INDEX_ENTRY_SIZE 8ULL /* a function's address and the offset of its record */
#define OFFSET_SIZE 4ULL
#define TREES_CHECKED 32

struct go_layout {
	uint64_t signature; /* magic, padding, instruction quantum 1, pointer size 8 */
	size_t record_size;
	size_t call_size, call_name, call_parent_pc; /* runtime.inlinedCall */
};

static const struct go_layout layouts[] = {
	{ 0x08010000fffffff0, 40, 20, 12, 16 }, /* Go 1.18 */
	{ 0x08010000fffffff1, 44, 16, 4, 8 },	/* Go 1.20 */
};

static struct bytes part(struct bytes table, size_t field)
{
	return bytes_from(table, bytes_u64(table, field));
}

bool go_table_parse(struct go_table *table, struct bytes bytes)
{
	uint64_t count = bytes_u64(bytes, HEADER_FUNCTION_COUNT);

	for (size_t i = 0; i < sizeof(layouts) / sizeof(*layouts); i++) {
		if (bytes_u64(bytes, 0) != layouts[i].signature || !count || count > INT32_MAX ||
		    count >= part(bytes, HEADER_FUNCTIONS).size / INDEX_ENTRY_SIZE)
			continue;
		*table = (struct go_table){
			.layout = &layouts[i],
			.function_count = count,
			.names = part(bytes, HEADER_NAMES),
			.units = part(bytes, HEADER_UNITS),
			.files = part(bytes, HEADER_FILES),
			.values = part(bytes, HEADER_VALUES),
			.functions = part(bytes, HEADER_FUNCTIONS),
			.text = bytes_u64(bytes, HEADER_TEXT),
		};
		return true;
	}
	return false;
}

/* The index ends with one more entry, for the end of the last function. */
static uint32_t entry_offset(const struct go_table *table, uint32_t index)
{
	return bytes_u32(table->functions, index * INDEX_ENTRY_SIZE);
}

static struct bytes record_of(const struct go_table *table, uint32_t index)
{
	return bytes_from(table->functions,
			  bytes_u32(table->functions, index * INDEX_ENTRY_SIZE + OFFSET_SIZE));
}

bool go_has_function(const struct go_table *table, const char *name)
{
	size_t size = strlen(name) + 1;

	for (uint32_t i = 0; i < table->function_count; i++) {
		struct bytes found =
			bytes_from(table->names, bytes_u32(record_of(table, i), RECORD_NAME));

		if (found.data && found.size >= size && !memcmp(found.data, name, size))
			return true;
	}
	return false;
}

static uint32_t take_varint(struct bytes *stream)
{
	uint32_t number = 0;

	for (int shift = 0; shift < 32; shift += 7) {
		uint8_t byte = bytes_u8(*stream, 0);

		*stream = bytes_from(*stream, 1);
		number |= (uint32_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return number;
}

/*
 * The value at `pc`, or -1, in the list that the record's `field` points at. A list is pairs of a
 * zigzag change of value and the length of the code that has the new value.
 */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint64_t field, uint64_t pc)
{
	uint32_t start = bytes_u32(function->record, field), value = UINT32_MAX;
	struct bytes stream = bytes_from(table->values, start);
	uint64_t end = function->entry;

	for (bool first = true; start && stream.size; first = false) {
		uint32_t change = take_varint(&stream);

		if (!change && !first)
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += take_varint(&stream);
		if (pc < end)
			return (int32_t)value;
	}
	return -1;
}

bool go_function_at(const struct go_table *table, uint64_t pc, struct go_function *function)
{
	uint32_t low = 0, high = table->function_count;
	uint64_t offset = pc - table->text;

	if (!high || offset < entry_offset(table, low) || offset >= entry_offset(table, high))
		return false;
	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;

		if (entry_offset(table, middle) <= offset)
			low = middle;
		else
			high = middle;
	}
	function->record = record_of(table, low);
	function->entry = table->text + entry_offset(table, low);
	function->name = bytes_string(table->names, bytes_u32(function->record, RECORD_NAME));
	/* C code that the Go linker placed among its own has no frame sizes. */
	return function->name && value_at(table, function, RECORD_PCSP, pc) >= 0;
}

int32_t go_frame_size(const struct go_table *table, const struct go_function *function, uint64_t pc)
{
	uint8_t flags = bytes_u8(function->record, table->layout->record_size - RECORD_END_FLAGS);

	if (flags & (FLAG_TOP_FRAME | FLAG_WRITES_SP))
		return -1;
	return value_at(table, function, RECORD_PCSP, pc);
}

static struct go_place place_at(const struct go_table *table, const struct go_function *function,
				uint64_t pc, const char *name)
{
	int32_t file = value_at(table, function, RECORD_PCFILE, pc);
	int32_t line = value_at(table, function, RECORD_PCLINE, pc);
	uint64_t slot = ((uint64_t)bytes_u32(function->record, RECORD_UNIT) + file) * OFFSET_SIZE;

	if (file < 0 || line <= 0 || slot >= table->units.size)
		return (struct go_place){ .function = name };
	return (struct go_place){ name, bytes_string(table->files, bytes_u32(table->units, slot)),
				  line };
}

/* The record is followed by the offsets of its pcdata lists, then by those of its funcdata. */
static int32_t inline_index(const struct go_table *table, const struct go_function *function,
			    uint64_t pc)
{
	if (bytes_u32(function->record, RECORD_PCDATA_COUNT) <= PCDATA_INLINE_INDEX)
		return -1;
	return value_at(table, function,
			table->layout->record_size + PCDATA_INLINE_INDEX * OFFSET_SIZE, pc);
}

static struct bytes inline_tree(const struct go_table *table, struct bytes record)
{
	size_t size = table->layout->record_size;
	uint64_t slot = (uint64_t)bytes_u32(record, RECORD_PCDATA_COUNT) + FUNCDATA_INLINE_TREE;

	if (bytes_u8(record, size - RECORD_END_FUNCDATA_COUNT) <= FUNCDATA_INLINE_TREE)
		return (struct bytes){};
	return bytes_from(table->funcdata, bytes_u32(record, size + slot * OFFSET_SIZE));
}

bool go_funcdata_fits(const struct go_table *table)
{
	unsigned checked = 0;

	for (uint32_t i = 0; i < table->function_count && checked < TREES_CHECKED; i++) {
		struct bytes record = record_of(table, i), call = inline_tree(table, record);
		uint32_t name = bytes_u32(call, table->layout->call_name);
		uint32_t size = entry_offset(table, i + 1) - entry_offset(table, i);

		if (bytes_u32(record, RECORD_PCDATA_COUNT) <= PCDATA_INLINE_INDEX ||
		    !bytes_u32(record,
			       table->layout->record_size + PCDATA_INLINE_INDEX * OFFSET_SIZE))
			continue;
		if (!name || !bytes_u8(table->names, name) || bytes_u8(table->names, name - 1) ||
		    bytes_u32(call, table->layout->call_parent_pc) >= size)
			return false;
		checked++;
	}
	return checked;
}

size_t go_places(const struct go_table *table, const struct go_function *function, uint64_t pc,
		 struct go_place *places, size_t room)
{
	const struct go_layout *layout = table->layout;
	struct bytes tree = inline_tree(table, function->record);
	int32_t index = inline_index(table, function, pc);
	size_t count = 0;

	while (index >= 0 && count < room) {
		struct bytes call = bytes_from(tree, index * layout->call_size);
		uint32_t name = bytes_u32(call, layout->call_name);
		uint64_t parent_pc = function->entry + bytes_u32(call, layout->call_parent_pc);
		int32_t parent = inline_index(table, function, parent_pc);

		/* Without a sound tree, the line is that of some function that we cannot name. */
		if (!name || bytes_u8(table->names, name - 1) || parent >= index ||
		    value_at(table, function, RECORD_PCSP, parent_pc) < 0) {
			places[0] = (struct go_place){ .function = function->name };
			return 1;
		}
		places[count++] = place_at(table, function, pc, bytes_string(table->names, name));
		pc = parent_pc;
		index = parent;
	}
	if (count < room)
		places[count++] = place_at(table, function, pc, function->name);
	return count;
}

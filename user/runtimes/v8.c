#include "runtimes/v8.h"

#include <stddef.h>
#include <string.h>
#include <sys/param.h>
#include <uchar.h>

#include "symbols/elf_file.h"

#define OLDEST_MAJOR 10 /* Node.js 18 */
#define NEWEST_MAJOR 14 /* Node.js 26 */
#define READS_MAX 100000
#define SOURCE_MAX (32 << 20)
#define NAME_MAX_CHARS 1024
#define STRING_DEPTH_MAX 16
#define INLINE_NAMES_MAX 75

/* What is the same in every version from the oldest to the newest. */
enum offset {
	MAP_WORDS = 8,
	MAP_FIRST_PROPERTY = 9,
	MAP_TYPE = 12,
	MAP_BITS = 16,
	ARRAY_LENGTH = 8,
	ARRAY_DATA = 16,
	OBJECT_PROPERTIES = 8,
	STRING_LENGTH = 12,
	STRING_FIRST = 16,
	STRING_SECOND = 24,
	SYMBOL_NAME = 16,
	NUMBER_VALUE = 8,
	ODDBALL_KIND = 40,
	SCRIPT_SOURCE = 8,
	SCRIPT_NAME = 16,
	SCRIPT_LINE_OFFSET = 24,
	SCOPE_LOCAL_COUNT = 24,
	SCOPE_POSITIONS = 32,
};

enum string_type {
	STRING_SEQUENTIAL,
	STRING_CONS,
	STRING_EXTERNAL,
	STRING_SLICED,
	STRING_THIN = 5,
	STRING_SHAPE = 7,
	STRING_ONE_BYTE = 8,
	STRING_UNCACHED = 16,
	STRING_TYPES = 128,
};

#define NEEDED(member, name) { name, offsetof(struct v8, member), true }
#define OPTIONAL(member, name) { name, offsetof(struct v8, member), false }

/* Each is the start of a name, whose end changes with the field's C++ type. */
static const struct constant {
	const char *prefix;
	size_t member;
	bool needed;
} constants[] = {
	NEEDED(type.function, "type_JSFunction__"),
	OPTIONAL(type.last_function, "LastJSFunctionType"),
	NEEDED(type.shared, "type_SharedFunctionInfo__"),
	NEEDED(type.script, "type_Script__"),
	NEEDED(type.scope, "type_ScopeInfo__"),
	NEEDED(type.bytecode, "type_BytecodeArray__"),
	NEEDED(type.code, "type_Code__"),
	OPTIONAL(type.stream, "type_InstructionStream__"),
	NEEDED(type.object, "type_JSObject__"),
	NEEDED(type.array, "type_JSArray__"),
	NEEDED(type.number, "type_HeapNumber__"),
	NEEDED(type.oddball, "type_Oddball__"),
	NEEDED(type.symbol, "FirstNonstringType"),
	NEEDED(type.first_context, "FirstContextType"),
	NEEDED(type.last_context, "LastContextType"),
	NEEDED(at.shared, "class_JSFunction__shared__"),
	NEEDED(at.context, "class_JSFunction__context__"),
	NEEDED(at.name, "class_SharedFunctionInfo__name_or_scope_info__"),
	NEEDED(at.script, "class_SharedFunctionInfo__script"),
	NEEDED(at.bytecode, "class_BytecodeArray__data__"),
	NEEDED(at.descriptors, "class_DescriptorArray__header_size__"),
	NEEDED(at.locals, "scopeinfo_idx_first_vars"),
	NEEDED(at.dictionary, "namedictionaryshape_prefix_size"),
	OPTIONAL(at.code_flags, "class_Code__flags__"),
	OPTIONAL(at.code_start, "class_Code__instruction_start__uintptr_t"),
	OPTIONAL(at.stream_start, "class_InstructionStream__instruction_start__"),
	OPTIONAL(at.literals, "DeoptimizationDataLiteralArrayIndex"),
	OPTIONAL(at.inlinings, "DeoptimizationDataInliningPositionsIndex"),
	NEEDED(baseline_kind, "CodeKindBaseline"),
	NEEDED(frame.entry, "frametype_EntryFrame"),
	NEEDED(frame.construct_entry, "frametype_ConstructEntryFrame"),
	NEEDED(frame.exit, "frametype_ExitFrame"),
	NEEDED(frame.builtin_exit, "frametype_BuiltinExitFrame"),
	OPTIONAL(frame.callback_exit, "frametype_ApiCallbackExitFrame"),
	OPTIONAL(frame.accessor_exit, "frametype_ApiAccessorExitFrame"),
};

static int32_t *member_of(struct v8 *v8, const struct constant *constant)
{
	return (int32_t *)((char *)v8 + constant->member);
}

static void read_bytecode_sizes(struct v8 *v8, uint64_t table, size_t size)
{
	size_t row = size / ARRAY_SIZE(v8->bytecode_sizes);

	for (size_t i = 0; i < ARRAY_SIZE(v8->bytecode_sizes) && row <= UINT8_MAX + 1; i++)
		v8_read(v8, table + i * row, v8->bytecode_sizes[i], row);
}

/* One pass, as Node.js exports some 70,000 symbols. Returns the size of a tagged value. */
static uint64_t read_constants(struct v8 *v8, const struct target_module *module, uint32_t table)
{
	struct elf_symbols symbols = elf_symbols(module->elf, table);
	uint64_t tagged_size = 0;
	const char *name;
	GElf_Sym symbol;

	while (elf_next_symbol(&symbols, &symbol, &name)) {
		uint64_t at = symbol.st_value + module->bias;

		if (symbol.st_shndx == SHN_UNDEF)
			continue;
		if (!strcmp(name, "_ZN2v88internal7Version6major_E"))
			v8->major = (int)target_number(v8->target, at, sizeof(int));
		if (!strcmp(name, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"))
			read_bytecode_sizes(v8, at, symbol.st_size);
		if (strncmp(name, "v8dbg_", strlen("v8dbg_")) != 0)
			continue;
		name += strlen("v8dbg_");
		if (!strcmp(name, "TaggedSize"))
			tagged_size = target_number(v8->target, at, sizeof(int));
		for (const struct constant *c = constants; c < constants + ARRAY_SIZE(constants);
		     c++)
			if (!strncmp(name, c->prefix, strlen(c->prefix)))
				*member_of(v8, c) = (int)target_number(v8->target, at, sizeof(int));
	}
	return tagged_size;
}

void v8_open(struct v8 *v8, struct target *target)
{
	*v8 = (struct v8){ target, .reads_left = READS_MAX, .source_left = SOURCE_MAX };
	for (int i = DUMP_MODULES - 1; i >= 0 && !v8->major; i--) {
		if (!target->modules[i].elf)
			continue;
		v8->known = read_constants(v8, &target->modules[i], SHT_DYNSYM) == V8_WORD;
		/* Newer versions keep the sizes to themselves. */
		if (v8->known && !v8->bytecode_sizes[0][0])
			read_constants(v8, &target->modules[i], SHT_SYMTAB);
	}
	v8->known &= v8->major >= OLDEST_MAJOR && v8->major <= NEWEST_MAJOR;
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
		v8->known &= (uint32_t)*member_of(v8, &constants[i]) <= UINT16_MAX &&
			     (*member_of(v8, &constants[i]) || !constants[i].needed);
	/* Older versions do not export these. Kinds of constructor follow the plain function. */
	v8->at.code_flags = v8->at.code_flags ?: 48;
	v8->at.literals = v8->at.literals ?: 2;
	v8->at.inlinings = v8->at.inlinings ?: 7;
	v8->type.last_function = v8->type.last_function ?: v8->type.function + 15;
}

void v8_close(struct v8 *v8)
{
	vec_foreach(lines, &v8->scripts)
		vec_free(&lines->ends);
	vec_free(&v8->scripts);
}

size_t v8_read(struct v8 *v8, uint64_t address, void *to, size_t size)
{
	ssize_t got = v8->reads_left ? pread(v8->target->memory, to, size, (off_t)address) : 0;

	got = MAX(got, 0);
	v8->reads_left -= MIN(v8->reads_left, 1 + (size_t)got / 1024);
	memset((char *)to + got, 0, size - got);
	return got;
}

uint64_t v8_word(struct v8 *v8, uint64_t address)
{
	uint64_t word;

	v8_read(v8, address, &word, sizeof(word));
	return word;
}

uint64_t v8_field(struct v8 *v8, uint64_t object, uint64_t offset)
{
	return object % V8_WORD == 1 ? v8_word(v8, object - 1 + offset) : 0;
}

int v8_type(struct v8 *v8, uint64_t value)
{
	uint64_t map = v8->known ? v8_field(v8, value, 0) : 0;

	return map % V8_WORD == 1 ? (uint16_t)v8_field(v8, map, MAP_TYPE) : V8_NO_TYPE;
}

bool v8_is_function(struct v8 *v8, uint64_t value)
{
	int type = v8_type(v8, value);

	return type >= v8->type.function && type <= v8->type.last_function;
}

bool v8_is_true(struct v8 *v8, uint64_t value)
{
	return v8_type(v8, value) == v8->type.oddball &&
	       v8_smi(v8_field(v8, value, ODDBALL_KIND)) == 1;
}

double v8_number(struct v8 *v8, uint64_t value)
{
	double number = value && v8_is_smi(value) ? v8_smi(value) : -1;

	if (v8_type(v8, value) == v8->type.number)
		v8_read(v8, value - 1 + NUMBER_VALUE, &number, sizeof(number));
	return number;
}

size_t v8_slots(struct v8 *v8, uint64_t array, uint64_t *slots, size_t most)
{
	size_t count = MIN((uint32_t)v8_smi(v8_field(v8, array, ARRAY_LENGTH)), most);

	return count ? v8_read(v8, array - 1 + ARRAY_DATA, slots, count * V8_WORD) / V8_WORD : 0;
}

/* -1 if it is no string. */
static int32_t string_length(struct v8 *v8, uint64_t value)
{
	int type = v8_type(v8, value);

	return type >= 0 && type < STRING_TYPES ? (int32_t)v8_field(v8, value, STRING_LENGTH) : -1;
}

static bool read_chars(struct v8 *v8, uint64_t at, bool narrow, char16_t *to, size_t count)
{
	size_t size = narrow ? count : 2 * count;

	if (v8_read(v8, at, to, size) != size)
		return false;
	while (narrow && count--)
		to[count] = ((uint8_t *)to)[count];
	return true;
}

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
static bool string_read(struct v8 *v8, uint64_t string, size_t from, char16_t *to, size_t count,
			int depth)
{
	int type = depth < STRING_DEPTH_MAX ? v8_type(v8, string) : V8_NO_TYPE;
	bool narrow = type & STRING_ONE_BYTE;
	size_t skip = narrow ? from : 2 * from;

	if (!count || type < 0 || type >= STRING_TYPES)
		return !count;
	if ((type & STRING_SHAPE) == STRING_SEQUENTIAL)
		return read_chars(v8, string - 1 + STRING_FIRST + skip, narrow, to, count);

	uint64_t first = v8_field(v8, string, STRING_FIRST);
	uint64_t second = v8_field(v8, string, STRING_SECOND);

	switch (type & STRING_SHAPE) {
	case STRING_EXTERNAL:
		return !(type & STRING_UNCACHED) &&
		       read_chars(v8, second + skip, narrow, to, count);
	case STRING_SLICED:
		return string_read(v8, first, from + v8_smi(second), to, count, depth + 1);
	case STRING_THIN:
		return string_read(v8, first, from, to, count, depth + 1);
	case STRING_CONS: {
		size_t split = string_length(v8, first);
		size_t left = from < split ? MIN(count, split - from) : 0;

		return string_read(v8, first, from, to, left, depth + 1) &&
		       string_read(v8, second, from + left - split, to + left, count - left,
				   depth + 1);
	}
	default:
		return false;
	}
}

/* As UTF-8. nullptr if it is empty, too long for a name, or no string. */
static char *string_text(struct v8 *v8, uint64_t string)
{
	char16_t chars[NAME_MAX_CHARS];
	char text[3 * NAME_MAX_CHARS], *to = text;
	int32_t length = string_length(v8, string);

	if (length <= 0 || length > NAME_MAX_CHARS || !string_read(v8, string, 0, chars, length, 0))
		return nullptr;
	for (int32_t i = 0; i < length; i++) {
		uint32_t c = chars[i];

		if (c >> 10 == 0xd800 >> 10 && i + 1 < length)
			c = 0x10000 + ((c & 0x3ff) << 10) + (chars[++i] & 0x3ff);

		int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);

		*to++ = (char)((more ? 0xff80 >> more : 0) | c >> 6 * more);
		while (more--)
			*to++ = (char)(0x80 | (c >> 6 * more & 0x3f));
	}
	return must(strndup(text, to - text));
}

static bool is_key(struct v8 *v8, uint64_t key, const char *name)
{
	if (v8_type(v8, key) == v8->type.symbol)
		key = v8_field(v8, key, SYMBOL_NAME);
	if ((uint32_t)v8_field(v8, key, STRING_LENGTH) != strlen(name))
		return false;

	auto_free char *text = string_text(v8, key);

	return text && !strcmp(text, name);
}

uint64_t v8_property(struct v8 *v8, uint64_t object, const char *name)
{
	enum {
		DESCRIPTORS = 40,
		ENTRY = 3,
		ENTRIES_MAX = 256,
		TABLE_HEADER = 3
	};
	uint64_t slots[ENTRY * ENTRIES_MAX];

	if (v8_type(v8, object) < v8->type.object)
		return 0;

	uint64_t map = v8_field(v8, object, 0), outside = v8_field(v8, object, OBJECT_PROPERTIES);
	uint32_t bits = v8_field(v8, map, MAP_BITS);
	size_t own = MIN(bits >> 10 & 0x3ff, ENTRIES_MAX);

	/* A dictionary's entries are key, value and details; descriptors are key, details, value.
	 */
	if (bits >> 21 & 1) {
		size_t count = v8_slots(v8, outside, slots, ARRAY_SIZE(slots));

		for (size_t i = TABLE_HEADER + v8->at.dictionary; i + 1 < count; i += ENTRY)
			if (is_key(v8, slots[i], name))
				return slots[i + 1];
		return 0;
	}
	v8_read(v8, v8_field(v8, map, DESCRIPTORS) - 1 + v8->at.descriptors, slots,
		own * ENTRY * V8_WORD);
	for (size_t i = 0; i < own * ENTRY; i += ENTRY) {
		uint32_t details = v8_smi(slots[i + 1]), index = details >> 19 & 0x3ff;

		if (details >> 5 & 1 || !is_key(v8, slots[i], name))
			continue;

		uint32_t first = (uint8_t)v8_field(v8, map, MAP_FIRST_PROPERTY);
		uint32_t inside = (uint8_t)v8_field(v8, map, MAP_WORDS) - first;

		return index < inside
			       ? v8_field(v8, object, (first + index) * V8_WORD)
			       : v8_field(v8, outside, ARRAY_DATA + (index - inside) * V8_WORD);
	}
	return 0;
}

/*
 * After a scope's variables come the function's name, a number, and the name that V8 has inferred.
 * Its positions follow those, or in newer versions come before the variables.
 */
static void read_scope(struct v8 *v8, uint64_t scope, struct v8_function *function)
{
	uint64_t locals = (uint32_t)v8_smi(v8_field(v8, scope, SCOPE_LOCAL_COUNT));
	uint64_t names = locals < INLINE_NAMES_MAX ? locals : 1, slots[5];

	v8_read(v8, scope - 1 + (1 + v8->at.locals + names + locals) * V8_WORD, slots,
		sizeof(slots));

	uint64_t *positions = slots + (v8_is_smi(slots[2]) ? 2 : 3);

	if (v8_is_smi(slots[1]))
		function->name = string_text(v8, slots[0]) ?: string_text(v8, slots[2]);
	if ((1 + v8->at.locals) * V8_WORD > SCOPE_POSITIONS)
		v8_read(v8, scope - 1 + SCOPE_POSITIONS, positions, 2 * V8_WORD);
	if (v8_is_smi(positions[0]) && v8_is_smi(positions[1])) {
		function->start = v8_smi(positions[0]);
		function->end = v8_smi(positions[1]);
	}
}

/* One that has never run has no scope yet, and its positions are in place of its bytecode. */
static void read_uncompiled(struct v8 *v8, uint64_t shared, struct v8_function *function)
{
	enum {
		DATA = 8,
		INFERRED_NAME = 8,
		POSITIONS = 16
	};

	for (int at = DATA; at < v8->at.name; at += V8_WORD) {
		uint64_t data = v8_field(v8, shared, at);
		uint64_t positions = v8_field(v8, data, POSITIONS);

		if (string_length(v8, v8_field(v8, data, INFERRED_NAME)) >= 0) {
			function->start = (int32_t)positions;
			function->end = (int32_t)(positions >> 32);
		}
	}
}

bool v8_function_read(struct v8 *v8, uint64_t shared, struct v8_function *function)
{
	enum {
		DEBUG_INFO_SCRIPT = 24
	};

	*function = (struct v8_function){ .start = -1, .end = -1 };
	if (v8_type(v8, shared) != v8->type.shared)
		return false;

	uint64_t name = v8_field(v8, shared, v8->at.name);
	uint64_t script = v8_field(v8, shared, v8->at.script);

	if (v8_type(v8, script) != v8->type.script)
		script = v8_field(v8, script, DEBUG_INFO_SCRIPT);
	if (v8_type(v8, script) == v8->type.script) {
		function->script = script;
		function->file = string_text(v8, v8_field(v8, script, SCRIPT_NAME));
	}
	if (v8_type(v8, name) == v8->type.scope) {
		read_scope(v8, name, function);
	} else {
		function->name = string_text(v8, name);
		read_uncompiled(v8, shared, function);
	}

	uint32_t line =
		function->name || !function->start ? 0 : v8_line(v8, function, function->start);

	if (!function->name)
		function->name =
			format_string(line ? "<anonymous from line %u>" : "<anonymous>", line);
	return true;
}

void v8_function_free(struct v8_function *function)
{
	free(function->name);
	free(function->file);
}

/* The last end is that of the source. There are none if it cannot be read. */
static const struct v8_lines *lines_of(struct v8 *v8, uint64_t script)
{
	vec_foreach(known, &v8->scripts)
		if (known->script == script)
			return known;

	struct v8_lines *lines = vec_push(&v8->scripts);
	uint64_t source = v8_field(v8, script, SCRIPT_SOURCE);
	uint32_t length = string_length(v8, source);

	lines->script = script;
	if (length > v8->source_left)
		return lines;
	v8->source_left -= length;

	auto_free char16_t *text = must(calloc(length + 1UL, sizeof(*text)));

	if (!string_read(v8, source, 0, text, length, 0))
		return lines;
	for (uint32_t i = 0; i <= length; i++)
		if (i == length || text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n') ||
		    text[i] == u'\u2028' || text[i] == u'\u2029')
			*vec_push(&lines->ends) = i;
	return lines;
}

uint32_t v8_line(struct v8 *v8, const struct v8_function *function, int32_t position)
{
	if (!function->file || position < MAX(function->start, 0) || position > function->end)
		return 0;

	const struct v8_lines *lines = lines_of(v8, function->script);
	int64_t first = 1L + v8_smi(v8_field(v8, function->script, SCRIPT_LINE_OFFSET));
	size_t low = 0, high = lines->ends.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (lines->ends.items[middle] < (uint32_t)position)
			low = middle + 1;
		else
			high = middle;
	}
	return low < lines->ends.count && v8->reads_left ? MAX(first + (int64_t)low, 0) : 0;
}

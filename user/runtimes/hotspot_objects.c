/* Classes, and objects on the Java heap. */
#include <string.h>
#include <sys/param.h>

#include "runtimes/hotspot.h"

#define NAME_MAX_BYTES 512
#define SUPERS_MAX 64
#define FIELDS_MAX 256
#define COMPACT_CLASS_SHIFT 42
#define FIELD_OPTIONAL_PARTS 0x15 /* initialised, generic and contended: each adds a number */

static bool flag(struct hotspot *vm, uint64_t address)
{
	return hotspot_number(vm, address, 1);
}

static char *symbol_text(struct hotspot *vm, uint64_t symbol)
{
	size_t length = hotspot_number(vm, symbol + vm->at.symbol_length, 2);
	char text[NAME_MAX_BYTES];

	length = MIN(length, sizeof(text));
	for (size_t i = 0; i < length; i++)
		text[i] = (char)hotspot_number(vm, symbol + vm->at.symbol_body + i, 1);
	return length ? must(strndup(text, length)) : nullptr;
}

char *hotspot_constant(struct hotspot *vm, uint64_t pool, uint64_t index)
{
	return index ? symbol_text(vm, hotspot_word(vm, pool + vm->at.pool_size + index * 8))
		     : nullptr;
}

char *hotspot_class_name(struct hotspot *vm, uint64_t class)
{
	char *name = symbol_text(vm, hotspot_word(vm, class + vm->at.class_name));

	for (char *slash = name; slash && (slash = strchr(slash, '/'));)
		*slash = '.';
	return name;
}

uint64_t hotspot_class_of(struct hotspot *vm, uint64_t object)
{
	if (!flag(vm, vm->at.narrow_classes))
		return hotspot_word(vm, object + 8);

	uint64_t narrow = flag(vm, vm->at.compact_headers)
				  ? hotspot_word(vm, object) >> COMPACT_CLASS_SHIFT
				  : hotspot_number(vm, object + 8, 4);

	return !narrow ? 0
		       : hotspot_word(vm, vm->at.class_base) +
				 (narrow << (hotspot_int(vm, vm->at.class_shift) & 63));
}

uint64_t hotspot_root(struct hotspot *vm, uint64_t address)
{
	uint64_t pointer = hotspot_word(vm, address);

	if (!flag(vm, vm->at.z))
		return pointer;

	/* ZGC mends a reference when it is next used. Until then its object may be elsewhere. */
	uint64_t globals = hotspot_word(vm, vm->at.z_globals);
	bool shifted =
		vm->at.z_shift && (!vm->at.z_generational || flag(vm, vm->at.z_generational));

	if (pointer & hotspot_word(vm, hotspot_word(vm, globals + vm->at.z_bad_mask)) ||
	    (vm->at.z_shift && !shifted))
		return 0;
	return shifted ? pointer >>
				 (hotspot_word(vm, hotspot_word(vm, globals + vm->at.z_shift)) & 63)
		       : pointer;
}

static uint64_t field_offset(struct hotspot *vm, uint64_t class, const char *wanted)
{
	uint64_t pool = hotspot_word(vm, class + vm->at.class_pool);
	uint64_t at = hotspot_word(vm, class + vm->at.class_fields) + vm->at.array_data;
	bool packed = !vm->at.class_field_count;
	uint32_t count = packed ? hotspot_packed(vm, &at)
				: hotspot_number(vm, class + vm->at.class_field_count, 2);

	if (packed)
		hotspot_packed(vm, &at); /* the number of fields that the JVM has added */
	for (uint32_t i = 0; i < MIN(count, FIELDS_MAX); i++) {
		enum {
			NAME,
			SIGNATURE,
			OFFSET,
			ACCESS,
			FLAGS,
			PARTS
		};
		uint32_t parts[PARTS] = {};

		if (packed) {
			for (int part = 0; part < PARTS; part++)
				parts[part] = hotspot_packed(vm, &at);
			for (int n = __builtin_popcount(parts[FLAGS] & FIELD_OPTIONAL_PARTS); n;
			     n--)
				hotspot_packed(vm, &at);
		} else { /* six 16-bit numbers; the last two are the offset and a tag of two bits */
			parts[NAME] = hotspot_number(vm, at + 2, 2);
			parts[OFFSET] = hotspot_number(vm, at + 8, 4) >> 2;
			at += 12;
		}

		auto_free char *name = hotspot_constant(vm, pool, parts[NAME]);

		if (name && !strcmp(name, wanted))
			return parts[OFFSET];
	}
	return 0;
}

uint64_t hotspot_field(struct hotspot *vm, uint64_t object, const char *class, const char *name)
{
	uint64_t super = hotspot_class_of(vm, object);

	for (int i = 0; super && i < SUPERS_MAX; i++) {
		auto_free char *found = hotspot_class_name(vm, super);

		if (found && !strcmp(found, class)) {
			uint64_t offset = field_offset(vm, super, name);

			return offset ? object + offset : 0;
		}
		super = hotspot_word(vm, super + vm->at.class_super);
	}
	return 0;
}

uint64_t hotspot_reference(struct hotspot *vm, uint64_t object, const char *class, const char *name)
{
	uint64_t field = hotspot_field(vm, object, class, name);

	if (!flag(vm, vm->at.narrow_oops))
		return hotspot_root(vm, field);

	uint64_t narrow = hotspot_number(vm, field, 4);

	return !narrow ? 0
		       : hotspot_word(vm, vm->at.oop_base) +
				 (narrow << (hotspot_int(vm, vm->at.oop_shift) & 63));
}

static void put_utf8(FILE *out, uint32_t code)
{
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	fputc((int)(more ? (0xff80U >> more & 0xff) | code >> 6 * more : code), out);
	while (more--)
		fputc((int)(0x80 | (code >> 6 * more & 0x3f)), out);
}

char *hotspot_string(struct hotspot *vm, uint64_t string)
{
	uint64_t array = hotspot_reference(vm, string, "java.lang.String", "value");
	uint64_t class = hotspot_class_of(vm, array);
	auto_free char *kind = hotspot_class_name(vm, class);

	if (!kind || strcmp(kind, "[B"))
		return nullptr;

	/* The coder is 0 for Latin-1 and 1 for UTF-16. */
	size_t width = flag(vm, hotspot_field(vm, string, "java.lang.String", "coder")) ? 2 : 1;
	size_t header = flag(vm, vm->at.compact_headers)  ? 8
			: flag(vm, vm->at.narrow_classes) ? 12
							  : 16;
	size_t bytes = hotspot_number(vm, array + header, 4);
	uint64_t data = array + hotspot_number(vm, class + vm->at.class_layout + 2, 1);
	char *text = nullptr;
	FILE *out = open_text(&text);

	for (size_t i = 0; i < MIN(bytes, NAME_MAX_BYTES); i += width) {
		uint32_t code = hotspot_number(vm, data + i, width);

		if (code >> 10 == 0xd800 >> 10 && i + 2 < bytes) {
			i += 2;
			code = 0x10000 + ((code & 0x3ff) << 10) +
			       (hotspot_number(vm, data + i, 2) & 0x3ff);
		}
		put_utf8(out, code);
	}
	fclose(out);
	return text;
}

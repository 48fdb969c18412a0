#include "symbols/python.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/text.h"
#include "symbols/elf_file.h"

#define OLDEST_MINOR 10
#define NEWEST_MINOR 15
#define RELEASE_CANDIDATE 0xc /* layouts may still change before it */

struct python_build python_build_of(Elf *elf)
{
	struct elf_symbols symbols = elf_symbols(elf, SHT_DYNSYM);
	struct python_build build = {};
	const char *name, *variant = "";
	uint32_t version = 0;
	GElf_Sym symbol;

	while (elf_next_symbol(&symbols, &symbol, &name)) {
		if (symbol.st_shndx == SHN_UNDEF)
			continue;
		build.is_interpreter |= !strcmp(name, "PyEval_EvalCode");
		if (!strcmp(name, "Py_Version")) /* from 3.11 */
			version = bytes_u32(elf_bytes_at(elf, symbol.st_value), 0);
		else if (!strcmp(name, "Py_NewRef")) /* from 3.10 */
			build.minor = OLDEST_MINOR;
		else if (!strcmp(name, "_Py_DecRefShared"))
			variant = ", free-threaded";
		else if (!strcmp(name, "_Py_NegativeRefcount"))
			variant = ", debug build";
	}
	if (version) {
		build.minor = version >> 16 & 0xff;
		if ((version >> 4 & 0xf) < RELEASE_CANDIDATE)
			variant = ", pre-release";
		snprintf(build.name, sizeof(build.name), "Python %u.%u.%u%s", version >> 24,
			 build.minor, version >> 8 & 0xff, variant);
	} else {
		snprintf(build.name, sizeof(build.name), "Python %s3.10%s",
			 build.minor ? "" : "before ", variant);
	}
	build.supported = build.is_interpreter && !*variant && (!version || version >> 24 == 3) &&
			  build.minor >= OLDEST_MINOR && build.minor <= NEWEST_MINOR;
	return build;
}

/* The helper has no locale, so the C library would not encode these. */
static void put_utf8(FILE *out, uint32_t point)
{
	int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	/* This is how Python keeps a byte of a path that is not UTF-8. */
	if (point >= 0xdc80 && point <= 0xdcff)
		more = 0;
	fputc((int)((more ? 0xff80 >> more : 0) | point >> 6 * more) & 0xff, out);
	while (more--)
		fputc((int)(0x80 | (point >> 6 * more & 0x3f)), out);
}

char *python_text(struct bytes characters, size_t width)
{
	char *text = nullptr;

	if (!characters.size || !width || width > sizeof(uint32_t))
		return nullptr;

	FILE *out = open_text(&text);

	for (size_t at = 0; at < characters.size; at += width)
		put_utf8(out, bytes_number(characters, at, width));
	fclose(out);
	return text;
}

/* Pairs of how many bytes of code follow, and how far their line is from the last. */
static int64_t line_in_3_10(struct bytes table, int64_t line, int64_t instruction)
{
	int64_t end = 0;

	for (size_t at = 0; at + 1 < table.size; at += 2) {
		int8_t change = (int8_t)table.data[at + 1];

		end += table.data[at];
		line += change == INT8_MIN ? 0 : change;
		if (2 * instruction < end)
			return change == INT8_MIN ? 0 : line;
	}
	return 0;
}

/* Six bits a byte, the lowest first, and then the sign in the lowest bit of all. */
static int64_t signed_varint(struct bytes bytes)
{
	int64_t value = 0;

	for (int i = 0; i < 6; i++) {
		value |= (int64_t)(bytes_u8(bytes, i) & 0x3f) << 6 * i;
		if (!(bytes_u8(bytes, i) & 0x40))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

enum location_form {
	FORM_ONE_LINE = 10, /* this and the next two move on by 0, 1 and 2 lines */
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NONE,
};

/* Only an entry's first byte has its top bit set. It holds a form, and a number of instructions. */
static int64_t line_from_3_11(struct bytes table, int64_t line, int64_t instruction)
{
	int64_t end = 0;

	for (size_t at = 0; at < table.size; at++) {
		int form = table.data[at] >> 3 & 15;

		if (!(table.data[at] & 0x80))
			continue;
		/* A table that was cut may end inside this entry. */
		if (at + 6 >= PYTHON_TABLE_BYTES)
			break;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += signed_varint(bytes_from(table, at + 1));
		else if (form > FORM_ONE_LINE && form != FORM_NONE)
			line += form - FORM_ONE_LINE;
		end += (table.data[at] & 7) + 1;
		if (instruction < end)
			return form == FORM_NONE ? 0 : line;
	}
	return 0;
}

struct place python_place(const struct python_code *code, uint32_t minor, int32_t instruction)
{
	struct bytes rest = { code->bytes, sizeof(code->bytes) }, parts[PYTHON_PARTS];

	for (int part = 0; part < PYTHON_PARTS; part++) {
		parts[part] = (struct bytes){ rest.data, MIN(code->sizes[part], rest.size) };
		rest = bytes_from(rest, parts[part].size);
	}

	int64_t line = instruction < 0
			       ? code->first_line
			       : (minor == 10 ? line_in_3_10 : line_from_3_11)(
					 parts[PYTHON_LINE_TABLE], code->first_line, instruction);

	return (struct place){ python_text(parts[PYTHON_NAME], code->widths[PYTHON_NAME]),
			       python_text(parts[PYTHON_FILE], code->widths[PYTHON_FILE]),
			       line > 0 && line <= INT32_MAX ? line : 0 };
}

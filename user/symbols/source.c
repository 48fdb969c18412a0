/*
 * libdw's own look-ups need .debug_aranges, which clang does not write, and walk a whole unit for
 * each address. So units are indexed here, and a unit's functions when it is first hit.
 */
#include "symbols/source.h"

#include <dwarf.h>
#include <string.h>

#define MAX_DEPTH 128

struct unit {
	Dwarf_Die die;
	bool indexed;
	struct ranges functions; /* to the offsets of their DIEs */
	/* Code that the linker dropped is described at address 0, amid others' lines. */
	uint64_t dropped_end;
};

struct source {
	Dwarf *dwarf;
	VEC(struct unit) units;
	struct ranges unit_ranges;
};

static void add_ranges(struct ranges *ranges, struct unit *unit, Dwarf_Die *die, uint64_t item)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		if (start > 1)
			ranges_add(ranges, start, end, item);
		else if (end > unit->dropped_end)
			unit->dropped_end = end;
	}
}

struct source *source_new(Dwarf *dwarf)
{
	struct source *source = must(calloc(1, sizeof(*source)));
	Dwarf_Die die;

	source->dwarf = dwarf;
	for (Dwarf_CU *cu = nullptr;
	     !dwarf_get_units(dwarf, cu, &cu, nullptr, nullptr, &die, nullptr);) {
		struct unit *unit = vec_push(&source->units);

		unit->die = die;
		if (die.addr)
			add_ranges(&source->unit_ranges, unit, &die, source->units.count - 1);
	}
	ranges_sort(&source->unit_ranges);
	return source;
}

void source_free(struct source *source)
{
	if (!source)
		return;
	vec_foreach(unit, &source->units)
		vec_free(&unit->functions.list);
	vec_free(&source->units);
	vec_free(&source->unit_ranges.list);
	free(source);
}

/* Functions may be anywhere in the tree: in a namespace, a class, or another function. */
static void index_functions(struct unit *unit)
{
	Dwarf_Die path[MAX_DEPTH];
	int depth = dwarf_child(&unit->die, &path[0]) ? -1 : 0;

	while (depth >= 0) {
		Dwarf_Die *die = &path[depth];

		if (dwarf_tag(die) == DW_TAG_subprogram)
			add_ranges(&unit->functions, unit, die, dwarf_dieoffset(die));
		if (depth + 1 < MAX_DEPTH && !dwarf_child(die, die + 1))
			depth++;
		else
			while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]))
				depth--;
	}
	ranges_sort(&unit->functions);
	unit->indexed = true;
}

/* Moves `scope` to its block or inlined call that holds `address`. */
static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
	Dwarf_Die child;

	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) != DW_TAG_subprogram && dwarf_haspc(&child, address) > 0) {
			*scope = child;
			return true;
		}
	}
	return false;
}

/* The function at `address`, then each call inlined into the one before. Returns how many. */
static size_t find_calls(struct source *source, struct unit *unit, uint64_t address,
			 Dwarf_Die calls[MAX_DEPTH])
{
	const struct range *function = ranges_find(&unit->functions, address);
	size_t count = 0;
	Dwarf_Die scope;

	if (!function || !dwarf_offdie(source->dwarf, function->item, &scope))
		return 0;
	calls[count++] = scope;
	while (count < MAX_DEPTH && enter_scope(&scope, address))
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
			calls[count++] = scope;
	return count;
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static char *function_name(Dwarf_Die *die, const char *symbol)
{
	char *demangled = name_demangled(string_of(die, DW_AT_linkage_name));
	const char *name = string_of(die, DW_AT_name);

	if (demangled)
		return demangled;
	/* gcc gives no linkage name to a C++ function that is private to its file. */
	if (!name || (symbol && !strncmp(symbol, "_Z", 2)))
		return name_readable(symbol);
	return must(strdup(name));
}

static struct place place_in(struct unit *unit, const char *file, uint32_t line)
{
	const char *folder = string_of(&unit->die, DW_AT_comp_dir);

	if (!file)
		return (struct place){};
	if (*file == '/' || !folder || *folder != '/')
		return (struct place){ .file = must(strdup(file)), .line = line };
	while (!strncmp(file, "./", 2))
		file += 2;
	return (struct place){ .file = format_string("%s/%s", folder[1] ? folder : "", file),
			       .line = line };
}

static struct place place_of_address(struct unit *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
	int line;

	if (address <= unit->dropped_end || !row || dwarf_lineno(row, &line))
		return (struct place){};
	return place_in(unit, dwarf_linesrc(row, nullptr, nullptr), line);
}

static struct place place_of_call(struct unit *unit, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) ||
	    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) ||
	    dwarf_getsrcfiles(&unit->die, &files, nullptr))
		return (struct place){};
	return place_in(unit, dwarf_filesrc(files, file, nullptr, nullptr), line);
}

void source_places(struct source *source, uint64_t address, const char *symbol, place_list *places)
{
	const struct range *range = ranges_find(&source->unit_ranges, address);
	Dwarf_Die calls[MAX_DEPTH];

	if (!range)
		return;

	struct unit *unit = &source->units.items[range->item];

	if (!unit->indexed)
		index_functions(unit);

	size_t count = find_calls(source, unit, address, calls);
	struct place place = place_of_address(unit, address);

	for (; count > 1; count--) {
		place.function = function_name(&calls[count - 1], nullptr);
		*vec_push(places) = place;
		place = place_of_call(unit, &calls[count - 1]);
	}
	place.function = count ? function_name(&calls[0], symbol) : name_readable(symbol);
	*vec_push(places) = place;
}

/* The table by which a Go program unwinds and names its own stacks. Stripping leaves it in. */
#pragma once

#include "symbols/bytes.h"

struct go_table {
	const struct go_layout *layout;
	uint32_t function_count; /* 0 in a zeroed table, which holds nothing */
	struct bytes names, units, files, values, functions;
	uint64_t text; /* what the functions' addresses count from */
	struct bytes
		funcdata; /* holds the inlining trees; outside the table, so set by the caller */
};

struct go_function {
	struct bytes record;
	uint64_t entry;
	const char *name;
};

struct go_place {
	const char *function, *file;
	uint32_t line;
};

/* Accepts the 64-bit formats of Go 1.18 and of Go 1.20 onwards. */
bool go_table_parse(struct go_table *table, struct bytes bytes);

/* Whether `funcdata` is right: the inlining trees that it leads to name real functions. */
bool go_funcdata_fits(const struct go_table *table);

bool go_has_function(const struct go_table *table, const char *name);
bool go_function_at(const struct go_table *table, uint64_t pc, struct go_function *function);

/* How far above the stack pointer the return address is, or -1 if there is none to rely on. */
int32_t go_frame_size(const struct go_table *table, const struct go_function *function,
		      uint64_t pc);

/* Fills `places`, inlined calls first, and returns how many. */
size_t go_places(const struct go_table *table, const struct go_function *function, uint64_t pc,
		 struct go_place *places, size_t room);

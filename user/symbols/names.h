/* Function names as a programmer wrote them, and the symbol tables that they come from. */
#pragma once

#include <gelf.h>

#include "symbols/ranges.h"

struct place {
	char *function, *file; /* owned; nullptr if unknown */
	uint32_t line;
};

/* An address is in several functions where some were inlined. Innermost first. */
typedef VEC(struct place) place_list;

/* A new string for a C++ or Rust symbol, with no parameters or hash. nullptr for any other. */
char *name_demangled(const char *symbol);

/* A new string: `symbol` without its version or an optimiser's suffix, demangled if it can be. */
char *name_readable(const char *symbol);

struct symbol_table {
	struct ranges ranges;
	VEC(const char *) names;
};

/* The names point into the files. `debug` may be nullptr. */
void symbol_table_load(struct symbol_table *table, Elf *elf, Elf *debug);
const char *symbol_table_find(const struct symbol_table *table, uint64_t address);
void symbol_table_clear(struct symbol_table *table);

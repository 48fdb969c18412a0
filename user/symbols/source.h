/* From an address to functions, files and lines, by DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/names.h"

struct source;

/* `dwarf` must outlive the result. */
struct source *source_new(Dwarf *dwarf);
void source_free(struct source *source);

/* Adds nothing if no unit covers `address`. `symbol` is the symbol table's name for it, or nullptr.
 */
void source_places(struct source *source, uint64_t address, const char *symbol, place_list *places);

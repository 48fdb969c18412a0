#pragma once

#include <gelf.h>

#include "symbols/gopclntab.h"

/* Finds the table of a Go program, stripped or not. It points into `elf`. */
bool go_table_find(struct go_table *table, Elf *elf);

#pragma once

#include <gelf.h>

#include "symbols/protocol.h"

/* Which sanitizer or race detector an executable was linked with. */
enum runtime runtime_of(Elf *elf);

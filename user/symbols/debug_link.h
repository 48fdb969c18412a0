/* Finding a module's debug file by the name in its .gnu_debuglink, where gdb looks for it. */
#pragma once

#include <stdint.h>

enum link_place {
	LINK_BESIDE,
	LINK_DOT_DEBUG,
	LINK_DEBUG_ROOT,
	LINK_PLACES,
};

/* For bursar, which does not trust `name`. Returns an fd that the caller closes, or -1. */
int debug_link_open(int module_fd, const char *module_path, enum link_place place,
		    const char *name);

/* For the helper: the checksum that the section holds. */
uint32_t debug_link_crc(const uint8_t *data, uint64_t size);

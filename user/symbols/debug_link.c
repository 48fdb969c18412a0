#include "symbols/debug_link.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "symbols/protocol.h"

/* Whoever could run the module must not get to read, through bursar, a file that is private. */
static bool is_as_readable(const struct stat *file, const struct stat *module)
{
	return file->st_mode & S_IROTH ||
	       (file->st_uid == module->st_uid && !(module->st_mode & (S_IROTH | S_IRGRP)));
}

int debug_link_open(int module_fd, const char *module_path, enum link_place place, const char *name)
{
	const char *slash = module_path ? strrchr(module_path, '/') : nullptr;
	struct stat module, file;
	char magic[SELFMAG];

	if (!slash || strchr(name, '/') || fstat(module_fd, &module))
		return -1;

	auto_free char *path =
		format_string("%s%.*s/%s%s", place == LINK_DEBUG_ROOT ? DEBUG_ROOT : "",
			      (int)(slash - module_path), module_path,
			      place == LINK_DOT_DEBUG ? ".debug/" : "", name);
	/* Merely opening a device or a FIFO has effects. */
	auto_close int found = open(path, O_PATH | O_CLOEXEC);

	if (found < 0 || fstat(found, &file) || !S_ISREG(file.st_mode) ||
	    file.st_size < (off_t)sizeof(Elf64_Ehdr) || !is_as_readable(&file, &module))
		return -1;

	auto_free char *again = format_string("/proc/self/fd/%d", found);
	auto_close int fd = open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return -1;
	return take_fd(&fd);
}

uint32_t debug_link_crc(const uint8_t *data, uint64_t size)
{
	uint32_t table[256], crc = UINT32_MAX;

	for (uint32_t i = 0; i < ARRAY_SIZE(table); i++) {
		table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
	}
	while (size--)
		crc = table[(crc ^ *data++) & 0xff] ^ crc >> 8;
	return ~crc;
}

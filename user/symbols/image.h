/* One ELF file, parsed once, wherever it is mapped. Positions are offsets in the file. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/bytes.h"
#include "symbols/debug_link.h"
#include "symbols/names.h"
#include "symbols/python.h"

/* All that is known about one instruction. */
struct site {
	uint64_t offset;
	place_list places;
	Dwarf_Frame *rules;    /* how to find the caller; nullptr in Go and where there is no CFI */
	int32_t go_frame_size; /* negative outside Go and where its stack ends */
	bool interrupts;       /* the frame above did not call this one: it was interrupted */
};

struct image;

/*
 * Gives an fd that the caller closes, or -1: of a path, or with `linking` of the file of that name
 * in a place near that image's own.
 */
typedef int debug_file_fn(void *context, const char *path, const struct image *linking,
			  enum link_place place);

/* Never fails: a file that is not ELF makes an image about which nothing is known. */
struct image *image_open(int fd, debug_file_fn *open_debug_file, void *context);
void image_free(struct image *image);

/* The result lasts until image_trim(), which forgets all sites once there are too many. */
const struct site *image_site(struct image *image, uint64_t offset);
void image_trim(struct image *image);

struct bytes image_bytes(const struct image *image);
const struct python_build *image_python(struct image *image);

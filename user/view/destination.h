/*
 * One file that bursar writes, often as root, in a folder that the workload can change.
 *
 * A regular file appears whole or not at all, and belongs to the user who ran sudo. A symlink
 * under that name is replaced, not followed. "-", /dev/stdout, /dev/fd/N, devices and pipes are
 * written in place.
 */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "view/views.h"

struct destination;

/* Refuses a path that cannot be written, and pins its folder. Nothing is changed yet. */
int destination_open(struct destination **destination, const char *path);
/* For a file that exists and that others add to as well. */
int destination_open_append(struct destination **destination, const char *path);
void destination_free(struct destination *destination);

/* Whether writing the one would spoil the other, or the file at `path`. */
bool destinations_collide(const struct destination *one, const struct destination *other);
bool destination_overwrites(const struct destination *destination, const char *path);

/* The present size of a file that is written in place. */
size_t destination_size(const struct destination *destination);

int destination_write_view(struct destination *destination, view_fn *view, const json_t *report);

/* Opens, writes and frees, for when no workload runs in between. */
int save_json(const char *path, const json_t *document);

/* In one write, so that other processes do not print into it. Failure is ignored. */
void write_to_stderr(view_fn *view, const json_t *report);

static inline void cleanup_destination(struct destination **destination)
{
	destination_free(*destination);
}

#define auto_destination __attribute__((cleanup(cleanup_destination)))

/* Questions about the calling process. */
#include <errno.h>

#include "lib/link.h"

static int ask(const struct wire_line *request, const char *first_key, uint64_t *first,
	       const char *second_key, uint64_t *second)
{
	auto_link struct link link;
	int error = link_open(&link);

	if (!error)
		error = link_call(&link, request);
	if (!error && first)
		*first = link_number(&link, first_key);
	if (!error && second)
		*second = link_number(&link, second_key);
	return error;
}

int bursar_counts(uint64_t *fds, uint64_t *threads)
{
	auto_wire struct wire_line request = wire_start("counts");

	return ask(&request, "fds", fds, "threads", threads);
}

int bursar_resident(const char *pattern, uint64_t *bytes, uint64_t *mappings)
{
	auto_wire struct wire_line request = wire_start("resident");

	wire_add(&request, "pattern", pattern);
	return ask(&request, "bytes", bytes, "mappings", mappings);
}

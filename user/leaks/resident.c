#include "leaks/resident.h"

#include <string.h>

#include "base/error.h"
#include "leaks/mappings.h"

int resident_measure(int dir, struct resident_gate *gate)
{
	auto_mappings struct mappings mappings = {};

	gate->bytes = gate->mappings = 0;
	if (!*gate->text)
		return fail(EINVAL, "the text to look for in the paths of mappings is empty");

	int error = mappings_read(&mappings, dir, true);

	if (error)
		return error;
	vec_foreach(mapping, &mappings.list)
		if (strstr(mapping->path, gate->text)) {
			gate->bytes += mapping->resident;
			gate->mappings++;
		}
	return gate->mappings ? 0
			      : fail(ENODATA, "no mapping has '%.200s' in its path", gate->text);
}

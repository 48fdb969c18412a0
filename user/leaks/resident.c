#include "leaks/resident.h"

#include <string.h>

#include "base/error.h"
#include "leaks/mappings.h"

int resident_measure(int dir, const char *text, struct resident *resident)
{
	auto_mappings struct mappings mappings = { 0 };

	*resident = (struct resident){ 0 };
	if (!*text)
		return fail(EINVAL, "the text to look for in the paths of mappings is empty");

	int error = mappings_read(&mappings, dir, true);

	if (error)
		return error;
	vec_foreach(mapping, &mappings.list)
		if (strstr(mapping->path, text)) {
			resident->bytes += mapping->resident;
			resident->mappings++;
		}
	return resident->mappings ? 0 : fail(ENODATA, "no mapping has '%.200s' in its path", text);
}

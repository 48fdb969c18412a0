#include "view/views.h"

#include <stdio_ext.h>

#include "base/memory.h"

char *view_render(view_fn *view, const json_t *report, size_t *size)
{
	char *bytes = NULL;
	size_t length = 0;
	FILE *out = must(open_memstream(&bytes, &length));

	__fsetlocking(out, FSETLOCKING_BYCALLER);
	view(out, report);
	if (ferror(out) || fclose(out))
		abort();
	if (size)
		*size = length;
	return bytes;
}

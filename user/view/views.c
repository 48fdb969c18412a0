#include "view/views.h"

#include <string.h>

#include "base/memory.h"

char *view_render(view_fn *view, const json_t *report, size_t *size)
{
	char *text;
	FILE *out = open_text(&text);

	view(out, report);
	fclose(out);
	if (size)
		*size = strlen(text);
	return text;
}

#include "view/views.h"

#include "base/memory.h"

char *view_render(view_fn *view, const json_t *report)
{
	char *text;
	FILE *out = open_text(&text);

	view(out, report);
	fclose(out);
	return text;
}

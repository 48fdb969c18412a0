#include "view/outputs.h"

#include <string.h>

#include "base/error.h"
#include "view/destination.h"
#include "view/views.h"

static const struct {
	const char *option;
	view_fn *view;
} formats[FORMAT_COUNT] = {
	[FORMAT_TEXT] = { "--text", view_text },    [FORMAT_JSON] = { "--json", view_json },
	[FORMAT_JUNIT] = { "--junit", NULL },	    [FORMAT_HTML] = { "--html", NULL },
	[FORMAT_MARKDOWN] = { "--markdown", NULL }, [FORMAT_TRACE] = { "--trace", NULL },
};

struct outputs {
	struct destination *files[FORMAT_COUNT];
	bool quiet;
};

static int open_file(struct outputs *outputs, enum format format, const char *path)
{
	int error = formats[format].view ? destination_open(&outputs->files[format], path)
					 : fail(ENOTSUP, "no %s yet", formats[format].option);

	for (enum format other = 0; !error && other < format; other++)
		if (outputs->files[other] &&
		    destinations_collide(outputs->files[other], outputs->files[format]))
			error = fail(EINVAL, "%s and %s both write to '%s'; give each its own file",
				     formats[other].option, formats[format].option, path);
	return error;
}

int outputs_open(struct outputs **outputs, const struct options *options)
{
	struct outputs *opened = must(calloc(1, sizeof(*opened)));

	opened->quiet = options->quiet;
	for (enum format format = 0; format < FORMAT_COUNT; format++) {
		const char *path = options->output[format];
		int error = path ? open_file(opened, format, path) : 0;

		if (error) {
			outputs_free(opened);
			return error;
		}
	}
	*outputs = opened;
	return 0;
}

/* In one write, so that it is not mixed up with what other processes print. */
static void write_to_stderr(view_fn *view, const json_t *report)
{
	size_t size;
	auto_free char *bytes = view_render(view, report, &size);

	write_fully(STDERR_FILENO, bytes, size);
}

static int write_file(struct destination *file, view_fn *view, const json_t *report)
{
	size_t size;
	auto_free char *bytes = view_render(view, report, &size);

	return destination_write(file, bytes, size);
}

/* Files come first: a reader of stderr that has stalled must not cost the report. */
int outputs_write(struct outputs *outputs, const json_t *report)
{
	auto_free char *failures = NULL;
	int result = 0;

	for (enum format format = 0; format < FORMAT_COUNT; format++) {
		struct destination *file = outputs->files[format];
		int error = file ? write_file(file, formats[format].view, report) : 0;

		if (error) {
			auto_free char *earlier = failures;

			failures = format_string("%s%s%s", earlier ? earlier : "",
						 earlier ? "; " : "", failure());
			result = error;
		}
	}
	if (!outputs->quiet)
		write_to_stderr(view_text, report);
	return result ? fail(-result, "%s", failures) : 0;
}

void outputs_free(struct outputs *outputs)
{
	if (!outputs)
		return;
	for (enum format format = 0; format < FORMAT_COUNT; format++)
		destination_free(outputs->files[format]);
	free(outputs);
}

#include "view/outputs.h"

#include <string.h>

#include "base/error.h"
#include "report/json.h"
#include "view/destination.h"
#include "view/github.h"
#include "view/heaviest.h"
#include "view/views.h"

static const char *const option_names[FORMAT_COUNT] = {
	[FORMAT_TEXT] = "--text", [FORMAT_JSON] = "--json",	    [FORMAT_JUNIT] = "--junit",
	[FORMAT_HTML] = "--html", [FORMAT_MARKDOWN] = "--markdown", [FORMAT_TRACE] = "--trace",
};

static view_fn *const report_views[FORMAT_COUNT] = {
	[FORMAT_TEXT] = view_text, [FORMAT_JSON] = json_print,	      [FORMAT_JUNIT] = view_junit,
	[FORMAT_HTML] = view_html, [FORMAT_MARKDOWN] = view_markdown, [FORMAT_TRACE] = view_trace,
};

struct outputs {
	struct destination *files[FORMAT_COUNT];
	struct github *github; /* nullptr outside GitHub Actions */
	bool quiet;
	size_t heaviest;
};

static int open_file(struct outputs *outputs, enum format format, const char *path)
{
	int error = destination_open(&outputs->files[format], path);

	for (enum format other = 0; !error && other < format; other++)
		if (outputs->files[other] &&
		    destinations_collide(outputs->files[other], outputs->files[format]))
			error = fail(EINVAL, "%s and %s both write to '%s'; give each its own file",
				     option_names[other], option_names[format], path);
	return error;
}

int outputs_open(struct outputs **outputs, const struct options *options)
{
	struct outputs *opened = must(calloc(1, sizeof(*opened)));

	opened->quiet = options->quiet;
	opened->heaviest = options->heaviest;
	for (enum format format = 0; format < FORMAT_COUNT; format++) {
		const char *path = options->output[format];
		int error = path ? open_file(opened, format, path) : 0;

		if (error) {
			outputs_free(opened);
			return error;
		}
	}
	if (!opened->quiet)
		opened->github = github_open();
	*outputs = opened;
	return 0;
}

int outputs_write_files(struct outputs *outputs, view_fn *const views[FORMAT_COUNT],
			const json_t *json)
{
	auto_free char *failures = nullptr;
	int result = 0;

	for (enum format format = 0; format < FORMAT_COUNT; format++) {
		struct destination *file = outputs->files[format];
		int error = file ? destination_write_view(file, views[format], json) : 0;

		if (error) {
			auto_free char *earlier = failures;

			failures = format_string("%s%s%s", earlier ? earlier : "",
						 earlier ? "; " : "", failure());
			result = error;
		}
	}
	return result ? fail(-result, "%s", failures) : 0;
}

/* Files come first: a reader of stderr that has stalled must not cost the report. */
int outputs_write(struct outputs *outputs, const json_t *report)
{
	json_auto_t *ranked =
		outputs->heaviest ? with_heaviest(report, outputs->heaviest) : nullptr;

	report = ranked ?: report;

	int result = outputs_write_files(outputs, report_views, report);
	auto_free char *failures = result ? must(strdup(failure())) : nullptr;

	if (!outputs->quiet)
		write_to_stderr(view_text, report);
	if (outputs->github)
		github_write(outputs->github, report);
	return result ? fail(-result, "%s", failures) : 0;
}

int outputs_report(struct outputs *outputs, struct report *report)
{
	json_auto_t *json = report_json(report);

	return outputs_write(outputs, json) ?: report->judgement.exit_status;
}

bool outputs_overwrite(const struct outputs *outputs, const char *path)
{
	for (enum format format = 0; format < FORMAT_COUNT; format++)
		if (outputs->files[format] && destination_overwrites(outputs->files[format], path))
			return true;
	return false;
}

bool outputs_collide(const struct outputs *outputs, const struct destination *destination)
{
	for (enum format format = 0; format < FORMAT_COUNT; format++)
		if (outputs->files[format] &&
		    destinations_collide(outputs->files[format], destination))
			return true;
	return false;
}

void outputs_free(struct outputs *outputs)
{
	if (!outputs)
		return;
	for (enum format format = 0; format < FORMAT_COUNT; format++)
		destination_free(outputs->files[format]);
	github_free(outputs->github);
	free(outputs);
}

#include "view/github.h"

#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "view/destination.h"
#include "view/views.h"

/* Past this, GitHub drops the whole summary of the step, what others wrote included. */
#define SUMMARY_MAX ((size_t)1024 * 1024)

struct github {
	struct destination *summary; /* may be nullptr */
};

struct github *github_open(void)
{
	const char *actions = getenv("GITHUB_ACTIONS"), *path = getenv("GITHUB_STEP_SUMMARY");

	if (!actions || strcmp(actions, "true"))
		return nullptr;

	struct github *github = must(calloc(1, sizeof(*github)));

	if (path && *path && destination_open_append(&github->summary, path))
		warn_user("no step summary: %s", failure());
	return github;
}

/* The whole blocks of `markdown` that fit in `room`, or nullptr if none does. */
static char *fit(const char *markdown, size_t room)
{
	static const char notice[] = "The rest does not fit in a step summary.\n";
	size_t length = strlen(markdown);

	if (length + 1 <= room)
		return format_string("\n%s", markdown);
	for (length = room > sizeof(notice) ? room - sizeof(notice) : 0; length >= 2; length--)
		if (markdown[length - 1] == '\n' && markdown[length - 2] == '\n')
			return format_string("\n%.*s%s", (int)length, markdown, notice);
	return nullptr;
}

static void put_text(FILE *out, const json_t *text)
{
	fputs(json_string_value(text), out);
}

static int append_summary(struct destination *summary, const json_t *report)
{
	size_t used = destination_size(summary);
	auto_free char *markdown = view_render(view_markdown, report);
	auto_free char *fitted = fit(markdown, used < SUMMARY_MAX ? SUMMARY_MAX - used : 0);
	json_auto_t *text = json_string_nocheck(fitted);

	return text ? destination_write_view(summary, put_text, text) : fail(EFBIG, "it is full");
}

static void put_annotations(FILE *out, const json_t *report)
{
	view_annotations(out, report, getenv("GITHUB_WORKSPACE"));
}

void github_write(struct github *github, const json_t *report)
{
	write_to_stderr(put_annotations, report);
	if (github->summary && append_summary(github->summary, report))
		warn_user("no step summary: %s", failure());
}

void github_free(struct github *github)
{
	if (github)
		destination_free(github->summary);
	free(github);
}

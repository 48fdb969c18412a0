/* GitHub Actions annotations: each problem, at the innermost line of the repository's own code. */
#include "base/text.h"
#include "view/escape.h"
#include "view/fields.h"
#include "view/findings.h"
#include "view/frames.h"
#include "view/phrases.h"
#include "view/span_list.h"
#include "view/views.h"

/* GitHub shows ten of each level for a step, and keeps fifty for a job. */
#define ANNOTATIONS_MAX 50

struct annotator {
	FILE *out;
	char *workspace; /* tidy, or nullptr */
	size_t left;
};

/* The path of a source file from the top of the workspace, or nullptr for one outside it. */
static char *workspace_path(const char *workspace, const char *file)
{
	auto_free char *joined = format_string("%s/%s", *file == '/' ? "" : workspace, file);
	auto_free char *path = tidy_path(joined);
	size_t length = strlen(workspace);

	if (strncmp(path, workspace, length) || path[length] != '/')
		return nullptr;
	/* The sources of the system's libraries have relative names too. */
	if (*file != '/' && access(path, F_OK))
		return nullptr;
	return must(strdup(path + length + 1));
}

static void put_place(const struct annotator *annotator, const json_t *stack)
{
	const json_t *frame;
	size_t i;

	json_array_foreach(stack, i, frame) {
		const char *file = text_or(frame, "file", nullptr);
		auto_free char *path = file ? workspace_path(annotator->workspace, file) : nullptr;

		if (path && frame_is_users(frame)) {
			fputs("file=", annotator->out);
			put_workflow_property(annotator->out, path);
			fprintf(annotator->out, ",line=%.0f,", number(frame, "line"));
			return;
		}
	}
}

static void put_annotation(const struct annotator *annotator, const char *level, const char *title,
			   const struct finding *finding)
{
	auto_lines struct stack_lines lines = stack_lines_of(finding->stack, finding->frames);
	FILE *out = annotator->out;

	fprintf(out, "::%s ", level);
	if (annotator->workspace)
		put_place(annotator, finding->stack);
	fputs("title=", out);
	put_workflow_property(out, title);
	fputs("::", out);
	put_workflow_message(out, finding->title);
	vec_foreach(detail, &finding->details) {
		fputs("%0A- ", out);
		put_workflow_message(out, *detail);
	}
	vec_foreach(line, &lines.list) {
		fputs("%0A  ", out);
		put_workflow_message(out, line->text);
	}
	fputc('\n', out);
}

static const char *level_of(const json_t *subject, const struct finding *finding)
{
	if (finding->topic == TOPIC_STARVATION)
		return "notice";
	return span_failed(subject) && !is_only_recorded(subject) ? "error" : "warning";
}

static void annotate(struct annotator *annotator, const json_t *subject, const char *title)
{
	auto_findings struct findings findings = findings_of(subject, FINDINGS_BRIEF);

	vec_foreach(finding, &findings.list) {
		if (finding->topic == TOPIC_NOTE || !annotator->left)
			continue;
		annotator->left--;
		put_annotation(annotator, level_of(subject, finding), title, finding);
	}
}

void view_annotations(FILE *out, const json_t *report, const char *workspace)
{
	auto_free char *tidy = workspace && *workspace == '/' ? tidy_path(workspace) : nullptr;
	struct annotator annotator = { .out = out, .workspace = tidy, .left = ANNOTATIONS_MAX };
	auto_span_list struct span_list spans = spans_to_tell(report, ANNOTATIONS_MAX);

	annotate(&annotator, report, "bursar");
	vec_foreach(it, &spans.list) {
		json_auto_t *span = list_get(field(report, "spans"), it->index);
		auto_free char *title = format_string("bursar: %s", text_or(span, "name", "span"));

		annotate(&annotator, span, title);
	}
}

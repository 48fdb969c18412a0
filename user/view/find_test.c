/* Which test was running when the job was killed: an unfinished span, or else a test's thread. */
#include "view/fields.h"
#include "view/figures.h"
#include "view/findings.h"
#include "view/frames.h"
#include "view/phrases.h"

#define TESTS_NAMED 3

static const char *const when_killed = "the job was killed";

static const char *when_ended(const json_t *report, const json_t *span)
{
	const json_t *budget = field(report, "budget");

	if (text_or(budget, "exceeded", nullptr) && !text_is(budget, "enforce", "report") &&
	    has_number(budget, "at_ns") &&
	    number(span, "start_ns") + number(span, "wall_ns") >= number(budget, "at_ns"))
		return when_killed;
	return "its process ended";
}

static void tell_running(struct findings *findings, size_t *count, const char *noun,
			 const char *name, const char *when)
{
	auto_free char *clipped = phrase_clipped(name);

	if (++*count <= TESTS_NAMED)
		findings_add(findings, TOPIC_TEST,
			     format_string("%s %s was running when %s.", noun, clipped, when));
}

/* Those that the kill met come first. Returns whether there are any such. */
static bool find_spans(struct findings *findings, const json_t *report, size_t *count)
{
	json_auto_t *unfinished = json_array();
	const json_t *open;
	size_t i, killed = 0;

	list_foreach(field(report, "spans"), i, span)
		if (span_unfinished(span))
			json_array_append(unfinished, span);
	for (int pass = 0; pass < 2; pass++) {
		json_array_foreach(unfinished, i, open) {
			const char *when = when_ended(report, open);

			if ((when == when_killed) == !pass)
				tell_running(findings, count, "Span", text_or(open, "name", "?"),
					     when);
		}
		killed = pass ? killed : *count;
	}
	return killed;
}

static void find_threads(struct findings *findings, const json_t *hang, size_t *count)
{
	const json_t *runtime, *thread;
	size_t i, j;

	json_array_foreach(field(hang, "runtimes"), i, runtime)
		json_array_foreach(field(runtime, "threads"), j, thread) {
			const char *name =
				text_or(test_frame(field(thread, "stack")), "function", nullptr);

			if (name && text_is(thread, "role", "test"))
				tell_running(findings, count, "Test", name, when_killed);
		}
}

void find_running_tests(struct findings *findings, const json_t *report)
{
	size_t count = 0;

	/* A span's name is its test's already. */
	if (has_number(report, "id"))
		return;
	if (!find_spans(findings, report, &count))
		find_threads(findings, field(report, "hang"), &count);
	if (count > TESTS_NAMED)
		findings_add(findings, TOPIC_TEST,
			     format_string("And %s more did not finish.",
					   say_count((double)(count - TESTS_NAMED)).text));
}

#include "view/commands.h"
#include "view/findings.h"

#include "judge/verdict.h"
#include "view/counters.h"
#include "view/fields.h"
#include "view/figures.h"
#include "view/frames.h"
#include "view/known.h"
#include "view/phrases.h"

#define NAMED_MAX 5

struct finding *findings_add(struct findings *findings, enum topic topic, char *title)
{
	struct finding *finding = vec_push(&findings->list);

	finding->topic = topic;
	finding->title = title;
	finding->frames = findings->most > FINDINGS_BRIEF ? FRAMES_FULL : FRAMES_BRIEF;
	return finding;
}

void finding_add_detail(struct finding *finding, char *detail)
{
	*vec_push(&finding->details) = detail;
}

static const struct budget_words {
	const char *name, *option, *measure;
	struct quantity (*say)(double amount);
} budget_words[] = {
	{ "cpu", "--cpu", "of CPU used", say_duration },
	{ "blocked", "--blocked", "asleep", say_duration },
	{ "stall", "--stall", "without progress", say_duration },
	{ "wall", "--wall", "passed", say_duration },
	{ "deadline", "--deadline less its margin", "passed", say_duration },
	{ "fds", "--max-fds", "fds open", say_count },
	{ "threads", "--max-threads", "threads alive", say_count },
	{ "procs", "--max-procs", "processes alive", say_count },
	{ "rss", "--max-rss", "resident", say_size },
	{ "growth", "max-growth", "more resident", say_size },
	{ "write", "--max-write", "written to storage", say_size },
};

static char *phrase_excess(const char *lead, const struct budget_words *words, double used,
			   const json_t *budget)
{
	return format_string(
		"%s: %s %s, and the limit is %s (%s)", lead, words->say(used).text, words->measure,
		words->say(number(field(budget, "limits"), words->name)).text, words->option);
}

/* What ran on past its limit is shown as it ended; what was killed, as it was then. */
static char *breach_title(const json_t *budget, const char *name)
{
	const json_t *limits = field(budget, "limits"), *totals = field(budget, "totals");
	bool ran_on = text_is(budget, "enforce", "report") && has_number(totals, name);

	for (size_t i = 0; i < ARRAY_SIZE(budget_words); i++) {
		const struct budget_words *words = &budget_words[i];

		if (strcmp(words->name, name) != 0 || !has_number(limits, name))
			continue;
		if (!has_number(budget, "used"))
			return format_string("Over budget: the limit is %s (%s).",
					     words->say(number(limits, name)).text, words->option);

		auto_free char *excess = phrase_excess(
			"Over budget", words,
			ran_on ? number(totals, name) : number(budget, "used"), budget);

		return format_string("%s.", excess);
	}
	return format_string("Over the %s budget.", name);
}

static void find_breach(struct findings *findings, const json_t *subject)
{
	const json_t *budget = field(subject, "budget");
	const char *name = text_or(budget, "exceeded", nullptr);
	const json_t *by = field(budget, "by"), *totals = field(budget, "totals");
	bool ran_on = text_is(budget, "enforce", "report");

	if (!name)
		return;
	if (!strcmp(name, "rss") && has_number(field(budget, "limits"), "growth"))
		name = "growth";

	struct finding *finding = findings_add(findings, TOPIC_BUDGET, breach_title(budget, name));

	tell_breach_files(finding, subject);
	tell_memory_holders(finding, budget);
	if (json_is_true(field(budget, "by_operator")))
		finding_add_detail(finding,
				   format_string("this limit is set by the agent's policy"));
	for (const struct budget_words *words = budget_words;
	     ran_on && words < budget_words + ARRAY_SIZE(budget_words); words++)
		if (strcmp(words->name, name) != 0 && has_number(totals, words->name))
			finding_add_detail(finding,
					   phrase_excess("also over", words,
							 number(totals, words->name), budget));
	if (ran_on)
		finding_add_detail(finding, format_string("only recorded: nothing was signalled"));

	auto_free char *who = json_is_object(by) ? phrase_thread(by) : nullptr;
	auto_free char *when =
		has_number(budget, "at_ns")
			? format_string(" after %s", say_duration(number(budget, "at_ns")).text)
			: nullptr;

	/* A runtime's own frames, which the hang shows, say more. */
	if (!runtime_threads(field(subject, "hang"), number(by, "pid")))
		finding->stack = field(by, "stack");
	if (who || (when && ran_on))
		finding_add_detail(finding,
				   format_string("%sreached%s%s%s", ran_on ? "the limit was " : "",
						 when ?: "", who ? " by " : "", who ?: ""));
}

static void find_unmeasured(struct findings *findings, const json_t *subject)
{
	const json_t *sentences = field(subject, "unmeasured"), *sentence;
	const char *note = text_or(subject, "note", nullptr);
	size_t i;

	/* Naming the span that did not finish says more. */
	bool named = findings->list.count && findings->list.items->topic == TOPIC_TEST;

	json_array_foreach(sentences, i, sentence)
		if (json_is_string(sentence) && i < FINDINGS_FULL &&
		    !(named && !strcmp(json_string_value(sentence), SPANS_UNJUDGED)))
			findings_add(
				findings, TOPIC_UNMEASURED,
				format_string("Not measured: %s", json_string_value(sentence)));
	if (note)
		findings_add(findings, TOPIC_UNMEASURED, format_string("Note: %s", note));
}

/* Names the first few of `rows`, each with the text of its field `key`. */
static void find_processes(struct findings *findings, const json_t *rows, const char *what,
			   const char *key)
{
	size_t count = json_array_size(rows);

	if (!count)
		return;

	struct finding *finding = findings_add(
		findings, TOPIC_NOTE,
		format_string("%s %s:", say_many((double)count, "process").text, what));

	for (size_t i = 0; i < count && i < NAMED_MAX; i++) {
		const json_t *row = json_array_get(rows, i);
		auto_free char *who = phrase_process(row);
		const json_t *holds = field(row, "holds");
		char *text;
		FILE *out = open_text(&text);

		fprintf(out, "%s: %s%s", who, text_is(row, "state", "zombie") ? "a zombie, " : "",
			text_or(row, key, "?"));
		for (size_t held = 0; held < json_array_size(holds) && held < NAMED_MAX; held++)
			fprintf(out, "%s %s", held ? "," : "; it holds",
				json_string_value(json_array_get(holds, held)) ?: "?");
		fclose(out);
		finding_add_detail(finding, text);
	}
	if (count > NAMED_MAX)
		finding_add_detail(finding, format_string("and %zu more", count - NAMED_MAX));
}

static void find_notes(struct findings *findings, const json_t *subject)
{
	const json_t *budget = field(subject, "budget");

	find_processes(findings, field(subject, "leftovers"), "outlived the command", "action");
	find_processes(findings, field(subject, "released"), "left the account by rule", "rule");
	if (number(budget, "scale") > 1)
		findings_add(findings, TOPIC_NOTE,
			     format_string("CPU budgets are scaled by %g: %s",
					   number(budget, "scale"),
					   text_or(budget, "scale_reason", "as asked")));
	if (number(subject, "interrupted") > 0)
		findings_add(findings, TOPIC_NOTE,
			     format_string("Interrupted by signal %.0f.",
					   number(subject, "interrupted")));
	if (number(subject, "lost_events") > 0)
		findings_add(findings, TOPIC_NOTE,
			     format_string("%s lost.",
					   say_many(number(subject, "lost_events"), "event").text));
}

struct findings findings_of(const json_t *subject, size_t most)
{
	struct findings findings = { .most = most };

	find_running_tests(&findings, subject);
	find_breach(&findings, subject);
	find_deaths(&findings, subject, TOPIC_DEATH);
	find_hang(&findings, subject);
	find_leaks(&findings, field(subject, "leaks"));
	find_soak(&findings, subject);
	find_unmeasured(&findings, subject);
	find_starvation(&findings, subject);
	find_shortages(&findings, subject);
	find_deaths(&findings, subject, TOPIC_NOTE);
	find_notes(&findings, subject);
	find_unseen(&findings, subject);
	return findings;
}

enum topic last_cause(const json_t *report)
{
	const json_t *hang = field(report, "hang");
	bool starved = text_is(hang, "kind", "starvation") || text_is(hang, "kind", "memory") ||
		       text_is(hang, "kind", "disk");

	return starved ? TOPIC_STARVATION : TOPIC_UNMEASURED;
}

void findings_free(struct findings *findings)
{
	vec_foreach(finding, &findings->list) {
		vec_foreach(detail, &finding->details)
			free(*detail);
		vec_free(&finding->details);
		free(finding->title);
		json_decref(finding->row);
	}
	vec_free(&findings->list);
}

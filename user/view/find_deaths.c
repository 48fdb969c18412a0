/* The deaths by signal that can explain a failure, those that are alike together. */
#include "view/fields.h"
#include "view/figures.h"
#include "view/findings.h"
#include "view/groups.h"
#include "view/phrases.h"

#define GROUPS_SHARE 3 /* deaths get one part in this many of a view's findings */

static char *phrase_sender(const json_t *death)
{
	static const char *const words[][2] = {
		{ "oom", ", sent by the kernel's OOM killer" },
		{ "itself", ", which it raised itself" },
		{ "member", ", sent by another process of the job" },
		{ "outsider", ", sent from outside the job" },
	};
	auto_free char *sender = phrase_process(field(death, "sender"));

	if (json_is_object(field(death, "sender")))
		return format_string(", sent by %s%s", sender,
				     text_is(death, "sent_by", "outsider") ? " from outside the job"
									   : "");
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (text_is(death, "sent_by", words[i][0]))
			return format_string("%s", words[i][1]);

	bool is_fault = json_array_size(field(death, "stack"));

	return format_string("%s", text_is(death, "sent_by", "kernel") && !is_fault
					   ? ", sent by the kernel"
					   : "");
}

static void tell_group(struct findings *findings, enum topic topic, const struct group *group)
{
	const json_t *first = group->rows.items[0];
	const char *name = text_or(first, "signal_name", nullptr);
	auto_free char *who = phrase_process(first), *sender = phrase_sender(first);
	auto_free char *signal = name ? format_string("SIG%s", name)
				      : format_string("signal %.0f", number(first, "signal"));
	struct finding *finding =
		findings_add(findings, topic,
			     format_string("Died of %s after %s: %s%s.", signal,
					   say_duration(number(first, "at_ns")).text, who, sender));

	finding->stack = field(first, "stack");
	if (group->weight > 1)
		finding_add_detail(finding, format_string("and %s more like it",
							  say_count(group->weight - 1).text));
}

static bool is_told_as_oom(const json_t *subject, const json_t *death)
{
	const json_t *kill;
	size_t i;

	json_array_foreach(field(subject, "oom_kills"), i, kill)
		if (text_is(death, "sent_by", "oom") && number(kill, "pid") == number(death, "pid"))
			return true;
	return false;
}

void find_deaths(struct findings *findings, const json_t *subject, enum topic topic)
{
	static const char *const alike[] = { "comm", "script", "signal_name", "sent_by", nullptr };
	json_auto_t *explaining = json_array();
	double untold = number(field(subject, "deaths_omitted"), "explaining");
	json_t *death;
	size_t i;

	/* In a job that has passed they are only worth a note. */
	if (topic != (span_failed(subject) ? TOPIC_DEATH : TOPIC_NOTE))
		return;
	find_oom_kills(findings, subject, topic);
	/* Crashes first: a failing job often goes on to end its other processes. */
	for (int by_member = 0; by_member < 2; by_member++)
		json_array_foreach(field(subject, "deaths"), i, death)
			if (json_is_true(field(death, "explains")) &&
			    !is_told_as_oom(subject, death) &&
			    text_is(death, "sent_by", "member") == by_member)
				json_array_append(explaining, death);

	auto_groups struct groups groups = group_rows_in_order(explaining, alike, nullptr);

	for (i = 0; i < groups.list.count; i++) {
		if (i < findings->most / GROUPS_SHARE)
			tell_group(findings, topic, &groups.list.items[i]);
		else
			untold += groups.list.items[i].weight;
	}
	if (untold > 0)
		findings_add(
			findings, topic,
			format_string("And %s by signals.", say_many(untold, "more death").text));
}

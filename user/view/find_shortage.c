/* Short of memory, waiting for the disk and out of memory, each with its remedy. */
#include "base/clock.h"
#include "view/fields.h"
#include "view/figures.h"
#include "view/findings.h"
#include "view/phrases.h"

#define HOLDERS_TOLD 3
#define HOLDER_SHARE 0.05
#define VICTIMS_TOLD 3

static char *phrase_limit(const json_t *limit)
{
	const char *cgroup = text_or(limit, "cgroup", nullptr);
	struct quantity size = say_size(number(limit, "bytes"));

	return cgroup ? format_string("the %s limit of cgroup %s", size.text, cgroup)
		      : format_string("the machine's %s", size.text);
}

static void tell_holders(struct finding *finding, const json_t *limit)
{
	double bytes = number(limit, "bytes"), resident = number(limit, "resident_bytes");
	const json_t *holder;
	size_t i;

	json_array_foreach(field(limit, "holders"), i, holder) {
		double held = number(holder, "rss_bytes");
		auto_free char *who = phrase_process(holder);
		auto_free char *where = json_is_true(field(holder, "outside"))
						? format_string(", outside the job, in %s",
								text_or(holder, "cgroup", "?"))
						: nullptr;

		if (i < HOLDERS_TOLD && held >= HOLDER_SHARE * bytes)
			finding_add_detail(finding,
					   format_string("%s held %s%s", who, say_size(held).text,
							 where ?: ""));
	}
	if (resident > 0 && resident < bytes / 2)
		finding_add_detail(
			finding, format_string("processes held only %s in all: the rest is cached "
					       "files, tmpfs or the kernel's",
					       say_size(resident).text));
}

static void tell_memory_remedy(struct finding *finding, const json_t *limit)
{
	const json_t *largest = json_array_get(field(limit, "holders"), 0);
	bool by_outsider = json_is_true(field(largest, "outside")) &&
			   number(largest, "rss_bytes") >= number(limit, "bytes") / 3;
	const char *setting = text_or(limit, "setting", nullptr);
	auto_free char *more = setting ? format_string("raise %s", setting)
				       : format_string("give it a machine with more memory");
	auto_free char *less = by_outsider
				       ? format_string("move %s elsewhere",
						       text_or(largest, "comm", "the neighbour"))
				       : format_string("make the job hold less at once");

	finding_add_detail(finding, format_string("remedy: %s, or %s", more, less));
}

static void tell_oom_kill(struct findings *findings, enum topic topic, const json_t *kills)
{
	const json_t *first = json_array_get(kills, 0), *limit = field(first, "limit");
	auto_free char *who = phrase_process(first), *bound = phrase_limit(limit);
	auto_free char *span = phrase_clipped(text_or(first, "span", ""));
	bool has_limit = json_is_object(limit);
	struct finding *finding = findings_add(
		findings, topic,
		format_string("Out of memory: the kernel's OOM killer ended %s after %s%s%s.", who,
			      say_duration(number(first, "at_ns")).text, has_limit ? ", at " : "",
			      has_limit ? bound : ""));
	size_t count = json_array_size(kills);

	if (*span)
		finding_add_detail(finding, format_string("span %s was running", span));
	tell_holders(finding, limit);
	for (size_t i = 1; i < count && i < VICTIMS_TOLD; i++) {
		const json_t *kill = json_array_get(kills, i);
		auto_free char *other = phrase_process(kill);

		finding_add_detail(finding,
				   format_string("it also ended %s, which held %s", other,
						 say_size(number(kill, "rss_bytes")).text));
	}
	if (count > VICTIMS_TOLD)
		finding_add_detail(finding, format_string("and %zu more", count - VICTIMS_TOLD));
	tell_memory_remedy(finding, limit);
}

void find_oom_kills(struct findings *findings, const json_t *subject, enum topic topic)
{
	json_auto_t *by_limit = json_object();
	const char *cgroup;
	json_t *kill, *kills;
	size_t i;

	json_array_foreach(field(subject, "oom_kills"), i, kill) {
		cgroup = text_or(field(kill, "limit"), "cgroup", "");
		if (!field(by_limit, cgroup))
			json_object_set_new(by_limit, cgroup, json_array());
		json_array_append(field(by_limit, cgroup), kill);
	}
	json_object_foreach(by_limit, cgroup, kills)
		tell_oom_kill(findings, topic, kills);
}

static void tell_parts(struct finding *finding, const json_t *shortage)
{
	static const char *const parts[][2] = {
		{ "reclaim_ns", "in reclaim" },
		{ "swap_in_ns", "in swap-in" },
		{ "reread_ns", "reading evicted pages again" },
	};
	const char *lead = "its threads spent ";
	char *text;
	FILE *out = open_text(&text);

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (number(shortage, parts[i][0]) < MILLISECOND)
			continue;
		fprintf(out, "%s%s %s", lead, say_duration(number(shortage, parts[i][0])).text,
			parts[i][1]);
		lead = ", ";
	}
	fclose(out);
	finding_add_detail(finding, text);
}

static void find_memory_shortage(struct findings *findings, const json_t *subject)
{
	const json_t *shortage = field(subject, "memory_shortage"),
		     *limit = field(shortage, "limit");
	auto_free char *bound = json_is_object(limit) ? phrase_limit(limit) : nullptr;
	double wall = number(subject, "wall_ns");

	if (!json_is_object(shortage))
		return;

	struct finding *finding =
		findings_add(findings, TOPIC_STARVATION,
			     format_string("Short of memory: of %s, %s went to paging%s%s.",
					   say_beside(wall, wall).text,
					   say_beside(number(shortage, "ns"), wall).text,
					   bound ? " under " : "", bound ?: ""));

	tell_parts(finding, shortage);
	tell_holders(finding, limit);
	if (bound)
		tell_memory_remedy(finding, limit);
	else
		finding_add_detail(finding,
				   format_string("no limit was seen to press on it: its pages may "
						 "have been swapped out earlier"));
}

static char *phrase_disk_cause(const json_t *wait)
{
	const json_t *first = json_array_get(field(wait, "neighbours"), 0);

	if (text_is(wait, "cause", "quota"))
		return format_string("the I/O quota of %s held it back",
				     text_or(wait, "quota", "its cgroup"));
	if (first) {
		auto_free char *who = phrase_culprit(first);

		return format_string("%s of its traffic came from %s",
				     say_percent(number(first, "percent") / 100).text, who);
	}
	if (text_is(wait, "cause", "unnamed"))
		return format_string("most of its traffic was not the job's, but there is no "
				     "evidence whose");
	return format_string("the job's own %s took the time, with no sign of a neighbour",
			     text_is(wait, "cause", "syncs")	? "syncs"
			     : text_is(wait, "cause", "writes") ? "writes"
								: "requests");
}

static char *phrase_disk_remedy(const json_t *wait)
{
	static const char *const remedies[][2] = {
		{ "neighbour", "move that neighbour to another disk, or give it an I/O quota" },
		{ "unnamed", "give the job a disk of its own" },
		{ "syncs", "sync less often, or keep files that need not last on tmpfs" },
		{ "writes", "write less, or use a faster disk" },
	};

	if (text_is(wait, "cause", "quota"))
		return format_string("remedy: raise %s, or do less I/O",
				     text_or(wait, "setting", "the quota"));
	for (size_t i = 0; i < ARRAY_SIZE(remedies); i++)
		if (text_is(wait, "cause", remedies[i][0]))
			return format_string("remedy: %s", remedies[i][1]);
	return format_string("remedy: make fewer and larger requests, or use a faster disk");
}

static void find_disk_wait(struct findings *findings, const json_t *subject)
{
	const json_t *wait = field(subject, "disk_wait"), *neighbour;
	double wall = number(subject, "wall_ns");
	size_t i;

	if (!json_is_object(wait))
		return;

	auto_free char *cause = phrase_disk_cause(wait);
	struct finding *finding =
		findings_add(findings, TOPIC_STARVATION,
			     format_string("Waiting for the disk: of %s, %s waited for %s; %s.",
					   say_beside(wall, wall).text,
					   say_beside(number(wait, "ns"), wall).text,
					   text_or(wait, "device", "storage"), cause));

	json_array_foreach(field(wait, "neighbours"), i, neighbour) {
		auto_free char *who = phrase_culprit(neighbour);

		finding_add_detail(
			finding,
			format_string("%s moved %s in %s meanwhile", who,
				      say_size(number(neighbour, "bytes")).text,
				      say_many(number(neighbour, "requests"), "request").text));
	}
	finding_add_detail(finding, phrase_disk_remedy(wait));
}

/* Otherwise the totals would show more CPU time than the budget, and no breach. */
static void find_discount(struct findings *findings, const json_t *subject)
{
	double limit = number(field(field(subject, "budget"), "limits"), "cpu");
	double reclaim = number(subject, "reclaim_cpu_ns");

	if (limit > 0 && number(subject, "cpu_ns") > limit && reclaim >= limit / 100)
		findings_add(
			findings, TOPIC_STARVATION,
			format_string("%s of its CPU time went to reclaim, which does not count "
				      "against --cpu.",
				      say_duration(reclaim).text));
}

void find_shortages(struct findings *findings, const json_t *subject)
{
	find_memory_shortage(findings, subject);
	find_disk_wait(findings, subject);
	find_discount(findings, subject);
}

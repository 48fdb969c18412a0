#include "view/counters.h"

#include "report/counters.h"
#include "view/fields.h"
#include "view/figures.h"
#include "view/phrases.h"

constexpr double NOTABLE_NS = 1e6;
constexpr double NOTABLE_SHARE = 0.05; /* of all that was written */
constexpr size_t WRITERS_TOLD = 3;

const json_t *figure_of(const json_t *row, const char *key)
{
	return field(row, key) ?: field(field(row, "counters"), key);
}

static double amount_of(const json_t *row, enum counter counter)
{
	return number(field(row, "counters"), counter_names[counter].key);
}

/* The two pairs overlap only in part: a mapping needs no read(), and a pipe no storage. */
void put_io(FILE *out, const json_t *report)
{
	static const struct {
		enum counter read, written;
		const char *where;
	} pairs[] = {
		{ COUNTER_STORAGE_READ, COUNTER_STORAGE_WRITTEN, "storage" },
		{ COUNTER_READ, COUNTER_WRITTEN, "all fds" },
	};
	const char *separator = "";

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		double read = amount_of(report, pairs[i].read);
		double written = amount_of(report, pairs[i].written);

		if (read + written <= 0)
			continue;
		fprintf(out, "%s%s: %s read, %s written", separator, pairs[i].where,
			say_size(read).text, say_size(written).text);
		separator = "; ";
	}
}

void put_paging(FILE *out, const json_t *report)
{
	if (amount_of(report, COUNTER_MINOR_FAULTS) + amount_of(report, COUNTER_MAJOR_FAULTS) <= 0)
		return;
	fprintf(out, "%s minor, %s major", say_count(amount_of(report, COUNTER_MINOR_FAULTS)).text,
		say_count(amount_of(report, COUNTER_MAJOR_FAULTS)).text);
	for (enum counter it = TASK_COUNTERS; it < COUNTER_COUNT; it++)
		if (amount_of(report, it) >= NOTABLE_NS)
			fprintf(out, "; %s %s", say_duration(amount_of(report, it)).text,
				counter_names[it].label);
}

static int most_written_first(const void *a, const void *b)
{
	return ORDER(amount_of(*(const json_t *const *)b, COUNTER_STORAGE_WRITTEN),
		     amount_of(*(const json_t *const *)a, COUNTER_STORAGE_WRITTEN));
}

/* Whoever passed the limit may have written only the last of it. */
static void tell_writers(struct finding *finding, const json_t *report)
{
	double all = amount_of(report, COUNTER_STORAGE_WRITTEN);
	VEC(const json_t *) writers = {};
	const json_t *command;
	size_t i;

	json_array_foreach(field(report, "commands"), i, command)
		if (share(amount_of(command, COUNTER_STORAGE_WRITTEN), all) >= NOTABLE_SHARE)
			*vec_push(&writers) = command;
	vec_sort(&writers, most_written_first);
	for (i = 0; i < writers.count && i < WRITERS_TOLD; i++) {
		command = writers.items[i];
		finding_add_detail(
			finding,
			format_string("%s written by %s (%s)",
				      say_size(amount_of(command, COUNTER_STORAGE_WRITTEN)).text,
				      text_or(command, "comm", "others"),
				      say_many(number(command, "count"), "process").text));
	}
	vec_free(&writers);
}

static void tell_memory_files(struct finding *finding, const json_t *budget)
{
	const json_t *file = field(budget, "file");
	double all = number(budget, "files_bytes");

	if (share(all, number(budget, "used")) < NOTABLE_SHARE)
		return;
	finding_add_detail(finding, format_string("%s is in memfds and tmpfs, which take memory",
						  say_size(all).text));
	if (!json_is_object(file))
		return;

	auto_free char *path = phrase_clipped(text_or(file, "path", "?"));
	auto_free char *who = phrase_process(file);

	finding_add_detail(finding, format_string("%s of that is in %s, filled by %s",
						  say_size(number(file, "bytes")).text, path, who));
}

void tell_breach_files(struct finding *finding, const json_t *subject)
{
	const json_t *budget = field(subject, "budget"), *file = field(budget, "file");

	if (!text_is(budget, "exceeded", "write")) {
		tell_memory_files(finding, budget);
		return;
	}
	if (json_is_object(file)) {
		auto_free char *path = phrase_clipped(text_or(file, "path", "?"));

		finding_add_detail(finding,
				   format_string("the last write was to %s, then %s long", path,
						 say_size(number(file, "bytes")).text));
	}
	if (number(budget, "used") > amount_of(subject, COUNTER_STORAGE_WRITTEN) &&
	    !json_is_true(field(budget, "by_operator")))
		finding_add_detail(finding,
				   format_string("that is space reserved with fallocate()"));
	else
		tell_writers(finding, subject);
}

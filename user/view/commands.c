#include "view/commands.h"

#include "view/fields.h"
#include "view/figures.h"
#include "view/phrases.h"
#include "view/processes.h"

#define TOTALS_TOLD 3
#define SHARE_TOLD 0.02 /* of the largest */

char *phrase_command(const json_t *row, const char *otherwise)
{
	const char *comm = text_or(row, "comm", otherwise),
		   *script = text_or(row, "script", nullptr);

	/* A script that was run by its #! line gives the process its own name, cut to 15 bytes. */
	bool is_its_name = script && (strlen(comm) < 15 ? !strcmp(basename(script), comm)
							: !strncmp(basename(script), comm, 15));

	if (is_its_name)
		return format_string("%s", script);
	return format_string("%s%s%s", comm, script ? " " : "", script ?: "");
}

char *phrase_command_line(const json_t *row)
{
	const char *args = text_or(row, "args", nullptr);

	return args ? phrase_clipped(args) : phrase_command(row, "?");
}

char *phrase_command_totals(const json_t *report)
{
	const json_t *totals = field(report, "commands"), *total, *top[TOP_PROCESSES];
	double largest = number(json_array_get(totals, 0), "cpu_ns");
	auto_free char *text = nullptr;
	bool several = false;
	size_t i;

	json_array_foreach(totals, i, total) {
		if (i == TOTALS_TOLD || number(total, "cpu_ns") < SHARE_TOLD * largest)
			break;

		auto_free char *before = text;

		several |= number(total, "count") > 1;
		text = format_string("%s%s%s: %s, %s", before ?: "", before ? "; " : "",
				     text_or(total, "comm", "others"),
				     say_many(number(total, "count"), "process").text,
				     say_duration(number(total, "cpu_ns")).text);
	}
	return several && top_processes(report, top) ? take(text) : nullptr;
}

void tell_memory_holders(struct finding *finding, const json_t *budget)
{
	const json_t *holders = field(budget, "holders"), *holder;
	double largest = number(json_array_get(holders, 0), "rss_bytes");
	size_t i;

	json_array_foreach(holders, i, holder) {
		auto_free char *who = phrase_process(holder);
		double bytes = number(holder, "rss_bytes");

		if (bytes >= SHARE_TOLD * largest)
			finding_add_detail(
				finding, format_string("%s held by %s", say_size(bytes).text, who));
	}
}

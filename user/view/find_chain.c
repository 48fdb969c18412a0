/* Who waits for whom in a hang. */
#include "view/fields.h"
#include "view/findings.h"
#include "view/phrases.h"

#define LINKS_TOLD 6

static char *phrase_link(const json_t *link, const char *waiter)
{
	static const char *const words[][3] = {
		{ "child", "waits for its child", "" },
		{ "pipe_data", "waits to read", ", whose other end is held by" },
		{ "pipe_room", "waits to write to", ", which is not being read by" },
		{ "socket", "waits on", ", whose other end is held by" },
		{ "lock", "waits for a lock on", ", which is held by" },
	};
	auto_free char *holder = phrase_process(field(link, "holder"));
	const char *what = text_or(link, "what", "");

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (text_is(link, "waits_for", words[i][0]))
			return format_string("%s %s%s%s%s %s%s", waiter, words[i][1],
					     *what ? " " : "", what, words[i][2], holder,
					     json_is_true(field(field(link, "holder"), "outside"))
						     ? ", outside the job"
						     : "");
	return format_string("%s %s", waiter,
			     text_is(link, "waits_for", "stopped") ? "is stopped"
								   : "waits for no other process");
}

/* Its only wait is for the child that the next link is about. */
static bool merely_waits(const json_t *links, size_t index)
{
	const json_t *link = json_array_get(links, index), *next = json_array_get(links, index + 1);

	return text_is(link, "waits_for", "child") &&
	       number(field(link, "holder"), "pid") == number(next, "pid") &&
	       (!index || number(json_array_get(links, index - 1), "pid") != number(link, "pid"));
}

void find_chain(struct findings *findings, const json_t *hang)
{
	const json_t *links = field(hang, "chain"), *link;
	auto_free char *parents = nullptr;
	size_t i;

	if (!json_array_size(links))
		return;

	struct finding *finding =
		findings_add(findings, TOPIC_HANG, format_string("Who waits for whom:"));

	json_array_foreach(links, i, link) {
		auto_free char *before = take(parents);
		auto_free char *name = phrase_process(link);
		auto_free char *waiter =
			before ? format_string("%s %s, which", before, name) : take(name);

		if (merely_waits(links, i)) {
			parents =
				format_string(before ? "%s %s, which waits for" : "%s%s waits for",
					      before ?: "", text_or(link, "comm", "?"));
		} else if (finding->details.count == LINKS_TOLD) {
			finding_add_detail(
				finding, format_string("and %zu more", json_array_size(links) - i));
			return;
		} else {
			finding_add_detail(finding, phrase_link(link, waiter));
		}
	}
}

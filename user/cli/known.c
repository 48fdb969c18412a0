#include "cli/known.h"

#include <string.h>

#include "base/error.h"
#include "cli/commands.h"
#include "config/flags.h"
#include "view/fields.h"
#include "view/known.h"
#include "view/views.h"
#include "view/walk.h"

#define PART_BYTES 16000 /* escaping can treble it */

static const char usage[] =
	"Usage: bursar known REPORT_OR_DIR...\n\n"
	"Prints the leaks of saved reports as a file for the repository. With --known FILE, a\n"
	"run and its spans pass those leaks and fail on new ones. Exits 125 if the reports\n"
	"checked nothing, or had no room for all their leaks.";

static const char examples[] =
	"  bursar run --sudo --leaks --on-leak warn --json today.json -- make check\n"
	"  bursar known today.json >known-leaks.txt\n"
	"  bursar run --sudo --leaks --known known-leaks.txt -- make check";

int known_send(int fd, const struct known *known, struct reply *reply)
{
	int error = 0;

	for (const char *rest = known ? known->text : ""; *rest && !error;) {
		auto_free char *part = must(strndup(rest, PART_BYTES));
		auto_wire struct wire_line request = wire_start("known more");

		wire_add(&request, "text", part);
		error = call(fd, &request, reply);
		rest += strlen(part);
	}
	return error;
}

struct collection {
	json_t *counts;
	bool checked, cut;
};

static int collect(void *context, const json_t *report, const char *path)
{
	struct collection *collection = context;

	if (!report)
		return 0;
	collection->checked |= report_has_leak_check(report);
	if (!known_collect(collection->counts, report)) {
		warn_user("'%s' had no room for all its leaks or spans", path);
		collection->cut = true;
	} else if (report_stopped_short(report)) {
		warn_user("the verdict of '%s' is %s, so some leaks may be missing; what fails is "
			  "not checked",
			  path, text_or(report, "verdict", "unknown"));
	}
	return 0;
}

static int print_file(const struct collection *collection)
{
	auto_free char *text = view_render(view_known_file, collection->counts);

	if (!collection->checked)
		return fail(ENODATA, "no report has a leak check; run with --leaks, or with spans");
	if (json_object_size(collection->counts) > KNOWN_ENTRIES_MAX ||
	    strlen(text) > KNOWN_BYTES_MAX)
		return fail(E2BIG,
			    "these leaks need %zu entries and %zu bytes, and a file holds %d and 1 "
			    "MiB; excuse some with --ignore",
			    json_object_size(collection->counts), strlen(text), KNOWN_ENTRIES_MAX);
	fputs(text, stdout);
	return collection->cut ? fail(EOVERFLOW, "the file is incomplete; excuse the most frequent "
						 "leaks with --ignore, or run the tests in parts")
			       : 0;
}

int command_known(int argc, char **argv)
{
	static const struct flag none[] = { {} };
	int first = flags_parse(none, argc, argv, usage, examples);
	json_auto_t *counts = json_object();
	struct collection collection = { .counts = counts };

	if (first <= FLAGS_HELP_SHOWN)
		return first;
	if (first == argc)
		return fail(EINVAL, "name saved reports or folders of them, as in 'bursar known "
				    "report.json'");
	return reports_walk(argv + first, collect, &collection) ?: print_file(&collection);
}

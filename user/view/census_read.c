/* The reports that a census is taken from. */
#include "base/error.h"
#include "view/census.h"
#include "view/walk.h"

struct reader {
	json_t *census;
	const struct destination *output;
};

static int add_report(void *context, const json_t *report, const char *path)
{
	const struct reader *reader = context;

	if (!report) {
		census_count(reader->census, "skipped");
		return 0;
	}
	if (reader->output && destination_overwrites(reader->output, path))
		return fail(EINVAL, "--json would replace the report '%s'", path);
	return census_add(reader->census, report, path);
}

int census_read(json_t *census, char *const *paths, const struct destination *output)
{
	return reports_walk(paths, add_report, &(struct reader){ census, output });
}

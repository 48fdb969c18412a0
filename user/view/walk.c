#include "view/walk.h"

#include <fts.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/memory.h"
#include "view/fields.h"
#include "view/load.h"

/* A report that is named twice, or reached through a link as well, is still one run. */
static bool first_visit(struct report_walk *reader, const struct stat *file)
{
	auto_free char *key = format_string("%llu:%llu", (unsigned long long)file->st_dev,
					    (unsigned long long)file->st_ino);
	bool first = !field(reader->seen, key);

	json_object_set_new(reader->seen, key, json_true());
	return first;
}

/* Baselines, traces and censuses lie beside reports. A damaged file may have been one. */
static int read_file(struct report_walk *reader, const char *path, bool named)
{
	auto_saved struct saved_report report = { .spans = reader->spans };
	int error = report_load(path, &report);

	if (error == -ENOMSG && !named)
		return reader->visit(reader->context, nullptr, path);
	return error ?: reader->visit(reader->context, report.json, path);
}

static bool is_json_name(const char *name)
{
	const char *extension = strrchr(name, '.');

	return extension && !strcasecmp(extension, ".json");
}

static int visit_entry(struct report_walk *reader, FTS *walk, FTSENT *entry)
{
	bool named = entry->fts_level == FTS_ROOTLEVEL;

	switch (entry->fts_info) {
	case FTS_D:
		return first_visit(reader, entry->fts_statp) ? 0 : fts_set(walk, entry, FTS_SKIP);
	case FTS_DP:
	case FTS_DC:
		return 0;
	case FTS_DNR:
	case FTS_ERR:
		return fail(entry->fts_errno, "cannot read '%s': %s", entry->fts_path,
			    strerror(entry->fts_errno));
	case FTS_NS:
	case FTS_SLNONE:
		/* Reading it says what is wrong, or finds that "-" is standard input. */
		return named || is_json_name(entry->fts_name)
			       ? read_file(reader, entry->fts_path, named)
			       : 0;
	default:
		if (!named && (entry->fts_info != FTS_F || !is_json_name(entry->fts_name)))
			return 0;
		return first_visit(reader, entry->fts_statp)
			       ? read_file(reader, entry->fts_path, named)
			       : 0;
	}
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

int report_walk_more(struct report_walk *reader, char *const *paths)
{
	reader->seen = reader->seen ?: json_object();

	FTS *walk = fts_open(paths, FTS_LOGICAL, by_name);
	int error = 0;

	if (!walk)
		return fail_errno("cannot look for reports");
	for (FTSENT *entry; !error && (entry = fts_read(walk));)
		error = visit_entry(reader, walk, entry);
	if (!error && errno)
		error = fail_errno("cannot look for reports");
	fts_close(walk);
	return error;
}

int reports_walk(char *const *paths, report_visit_fn *visit, void *context)
{
	auto_walk struct report_walk reader = { visit, .context = context };

	return report_walk_more(&reader, paths);
}

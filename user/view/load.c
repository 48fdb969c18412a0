#include "view/load.h"

#include <sys/mman.h>

#include "base/error.h"
#include "base/memory.h"
#include "view/fields.h"

/* Editors and PowerShell put a byte order mark first. */
static int skip_byte_order_mark(FILE *in, const char *path)
{
	int first = getc(in);
	char rest[3];

	if (first == EOF)
		return ferror(in) ? fail_errno("cannot read '%s'", path)
				  : fail(EINVAL, "'%s' is empty", path);
	if (first == 0xff || first == 0xfe)
		return fail(EINVAL, "'%s' seems to be UTF-16; save it as UTF-8", path);
	if (first != 0xef)
		ungetc(first, in);
	else if (!fgets(rest, sizeof(rest), in) || strcmp(rest, "\xbb\xbf"))
		return fail(EINVAL, "'%s' is not JSON", path);
	return 0;
}

static int check_kind(const json_t *document, const char *path)
{
	const json_t *spans = field(document, "spans");

	if (text_is(document, "kind", "baseline"))
		return fail(ENOMSG, "'%s' is a baseline, not a report; 'bursar check' reads it",
			    path);
	if (number(document, "schema") < 1 || (!field(document, "verdict") && !is_list(spans)))
		return fail(ENOMSG, "'%s' is not a bursar report: it lacks a schema or a verdict",
			    path);
	if (number(document, "schema") > REPORT_SCHEMA)
		return fail(EINVAL, "'%s' has schema %.0f and this bursar reads %d; upgrade bursar",
			    path, number(document, "schema"), REPORT_SCHEMA);
	if (spans && !is_list(spans) && !json_is_null(spans))
		return fail(EINVAL, "'%s' is damaged: its spans are not a list", path);
	return 0;
}

struct reader {
	FILE *in;
	struct columns *spans;
	json_error_t error;
};

/* jansson reads one character past a number, and says how many it used. */
static json_t *read_value(struct reader *reader, off_t at)
{
	fseeko(reader->in, at, SEEK_SET);

	json_t *value =
		json_loadf(reader->in, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &reader->error);

	fseeko(reader->in, at + reader->error.position, SEEK_SET);
	return value;
}

static bool skip(struct reader *reader, int wanted)
{
	int next;

	do
		next = getc(reader->in);
	while (next == ' ' || next == '\n' || next == '\t' || next == '\r');
	if (next != wanted)
		ungetc(next, reader->in);
	return next == wanted;
}

/* The context is the stream, followed by the offset of each row. */
union place {
	FILE *in;
	off_t at;
};

static json_t *read_row(const void *context, size_t index)
{
	const union place *places = context;

	return read_value(&(struct reader){ .in = places[0].in }, places[index + 1].at)
		       ?: json_null();
}

static json_t *read_list(struct reader *reader)
{
	VEC(union place) places = {};
	bool sound = true;

	vec_push(&places)->in = reader->in;
	while (sound && !skip(reader, ']')) {
		json_auto_t *row = nullptr;

		if (places.count == 1 || skip(reader, ','))
			row = read_value(reader, vec_push(&places)->at = ftello(reader->in));
		sound = row;
	}

	auto_free union place *items = places.items;

	return sound ? lazy_list(places.count - 1, read_row, items, places.count * sizeof(*items))
		     : nullptr;
}

/* `spans` and the lists in `leaks` and its `known` stay in the file. jansson parses all else. */
static json_t *read_object(struct reader *reader, int depth)
{
	json_auto_t *object = json_object();

	while (!skip(reader, '}')) {
		json_auto_t *key = !json_object_size(object) || skip(reader, ',')
					   ? read_value(reader, ftello(reader->in))
					   : nullptr;
		const char *name = json_string_value(key);
		json_t *value;

		if (!name || !skip(reader, ':'))
			return nullptr;
		if (!depth && reader->spans && !strcmp(name, "spans") && skip(reader, '['))
			value = columns_read(reader->spans, reader->in) ? json_array() : nullptr;
		else if ((depth || !strcmp(name, "spans")) && skip(reader, '['))
			value = read_list(reader);
		else if (depth < 2 && !strcmp(name, depth ? "known" : "leaks") && skip(reader, '{'))
			value = read_object(reader, depth + 1);
		else
			value = read_value(reader, ftello(reader->in));
		if (json_object_set_new(object, name, value))
			return nullptr;
	}
	return take(object);
}

static int damaged(struct reader *reader, const char *path)
{
	const char *why = *reader->error.text ? reader->error.text
			  : skip(reader, EOF) ? "it ends too soon"
					      : "unexpected character";
	off_t left = ftello(reader->in);
	size_t line = 1;

	for (fseeko(reader->in, 0, SEEK_SET); left > 0; left--)
		line += getc(reader->in) == '\n';
	return fail(EINVAL, "'%s' is damaged or not JSON: line %zu: %s", path, line, why);
}

/* A pipe is copied to a file in memory, since rows are read more than once. */
static FILE *open_seekable(const char *path)
{
	auto_fclose FILE *in = strcmp(path, "-") ? fopen(path, "re") : fdopen(dup(0), "r");
	char block[BUFSIZ];

	if (!in || ftello(in) >= 0)
		return take(in);

	auto_fclose FILE *copy = fdopen(memfd_create("report", MFD_CLOEXEC), "w+");

	while (copy && !feof(in) && !ferror(in) && !ferror(copy))
		fwrite(block, 1, fread(block, 1, sizeof(block), in), copy);
	// NOLINTNEXTLINE(clang-analyzer-unix.Stream): it does not run cleanup attributes
	return !copy || ferror(in) || ferror(copy) || fseeko(copy, 0, SEEK_SET) ? nullptr
										: take(copy);
}

static int load(const char *path, struct saved_report *saved, bool lazily)
{
	struct reader reader = { .in = saved->file, .spans = saved->spans };
	int error = reader.in ? skip_byte_order_mark(reader.in, path)
			      : fail_errno("cannot read '%s'", path);

	if (error)
		return error;
	saved->json = lazily && skip(&reader, '{') ? read_object(&reader, 0)
						   : read_value(&reader, ftello(reader.in));
	saved->judgement.exit_status = (int)json_integer_value(field(saved->json, "exit_status"));
	for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
		if (text_is(saved->json, "verdict", verdict_name(verdict)))
			saved->judgement.verdict = verdict;
	return saved->json && skip(&reader, EOF) ? 0 : damaged(&reader, path);
}

int document_load(const char *path, json_t **document)
{
	auto_saved struct saved_report saved = { .file = open_seekable(path) };
	int error = load(path, &saved, false);

	*document = take(saved.json);
	return error;
}

int report_load(const char *path, struct saved_report *report)
{
	report->file = open_seekable(path);
	return load(path, report, true) ?: check_kind(report->json, path);
}

int report_parse(const char *text, struct saved_report *report)
{
	report->file = must(fmemopen(nullptr, strlen(text) + 1, "w+"));
	fputs(text, report->file);
	fseeko(report->file, 0, SEEK_SET);
	return load("the report that was sent", report, true);
}

void saved_report_free(struct saved_report *report)
{
	json_decref(report->json);
	if (report->spans)
		columns_free(report->spans);
	cleanup_stream(&report->file);
}

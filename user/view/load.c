#include "view/load.h"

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
	if (number(document, "schema") < 1 ||
	    (!field(document, "verdict") && !json_is_array(spans)))
		return fail(ENOMSG, "'%s' is not a bursar report: it lacks a schema or a verdict",
			    path);
	if (number(document, "schema") > REPORT_SCHEMA)
		return fail(EINVAL, "'%s' has schema %.0f and this bursar reads %d; upgrade bursar",
			    path, number(document, "schema"), REPORT_SCHEMA);
	if (spans && !json_is_array(spans) && !json_is_null(spans))
		return fail(EINVAL, "'%s' is damaged: its spans are not a list", path);
	return 0;
}

int document_load(const char *path, json_t **document)
{
	auto_fclose FILE *file = strcmp(path, "-") ? fopen(path, "re") : NULL;
	FILE *in = strcmp(path, "-") ? file : stdin;
	int error = in ? skip_byte_order_mark(in, path) : fail_errno("cannot read '%s'", path);
	json_error_t where;

	if (error)
		return error;
	*document = json_loadf(in, JSON_DECODE_ANY, &where);
	if (!*document)
		return fail(EINVAL, "'%s' is damaged or not JSON: line %d: %s", path, where.line,
			    where.text);
	return 0;
}

int report_load(const char *path, json_t **report)
{
	json_auto_t *document = NULL;
	int error = document_load(path, &document) ?: check_kind(document, path);

	if (!error)
		*report = take(document);
	return error;
}

#include "compare/views.h"

#include "base/memory.h"
#include "view/measures.h"
#include "view/escape.h"
#include "view/fields.h"
#include "view/figures.h"
#include "view/page.h"

/* Rows of each list: on a screen, in a pull request's comment and on the page. */
constexpr size_t ROWS_IN_TEXT = 10;
constexpr size_t ROWS_IN_MARKDOWN = 25;
constexpr size_t ROWS_IN_PAGE = 500;

static const struct section {
	const char *key, *heading;
	bool has_figures;
} sections[] = {
	{ "heavier", "Heavier", true },
	{ "also_higher", "Also higher, which fails nothing", true },
	{ "new", "New", false },
	{ "missing", "Missing", false },
	{ "not_compared", "Not compared", false },
};

#define for_each_section(it, comparison)                                                      \
	for (const struct section *it = sections; it < sections + ARRAY_SIZE(sections); it++) \
		if (json_array_size(field(comparison, it->key)))

enum column {
	MEASURE,
	BASE,
	NEW,
	CHANGE,
	RANGE,
	LIMIT,
	COLUMNS
};

static const char *const column_labels[COLUMNS] = { "measure", "base",	     "new",
						    "change",  "base range", "limit" };

struct cells {
	char text[COLUMNS][80];
};

static struct cells cells_of(const json_t *row)
{
	const struct compared_measure *measure = measure_named(text_or(row, "measure", ""));
	double base = number(row, "base"), rise = number(row, "new") - base;
	struct cells cells;

#define SAY(key) measure_say(measure, number(row, key)).text
#define SET(column, ...) snprintf(cells.text[column], sizeof(cells.text[column]), __VA_ARGS__)
	SET(MEASURE, "%s", measure->label);
	SET(BASE, "%s", SAY("base"));
	SET(NEW, "%s", SAY("new"));
	SET(RANGE, "%s to %s", SAY("base_low"), SAY("base_high"));
	SET(LIMIT, "%s", SAY("limit"));
	/* A percentage of next to nothing says nothing. */
	if (measure->unit == IN_ITEMS || rise > 10 * base)
		SET(CHANGE, "+%s", measure_say(measure, rise).text);
	else
		SET(CHANGE, "+%s", say_percent(rise / base).text);
	return cells;
}

static char *phrase_increase(const json_t *row)
{
	struct cells it = cells_of(row);

	return format_string("%s: %s, up from %s (%s); base range %s, limit %s", it.text[MEASURE],
			     it.text[NEW], it.text[BASE], it.text[CHANGE], it.text[RANGE],
			     it.text[LIMIT]);
}

static bool same_subject(const json_t *a, const json_t *b)
{
	return text_is(a, "kind", text_or(b, "kind", "")) &&
	       text_is(a, "name", text_or(b, "name", "")) &&
	       text_is(a, "job", text_or(b, "job", ""));
}

/* How many rows from `first` on are about its subject. */
static size_t rows_of_subject(const json_t *rows, size_t first)
{
	size_t count = 1;

	while (same_subject(json_array_get(rows, first), json_array_get(rows, first + count)))
		count++;
	return count;
}

/* "2 tests and 1 total", from a count for each kind. */
static char *phrase_counts(const double counts[SUBJECT_KINDS])
{
	char *text = nullptr;

	for (enum subject_kind kind = 0; kind < SUBJECT_KINDS; kind++) {
		bool is_last = kind == SUBJECT_TOTAL || counts[SUBJECT_TOTAL] == 0;

		if (counts[kind] == 0)
			continue;

		auto_free char *before = text;

		text = format_string("%s%s%s", before ?: "",
				     !before   ? ""
				     : is_last ? " and "
					       : ", ",
				     say_many(counts[kind], subject_kind_name(kind)).text);
	}
	return text ?: format_string("nothing");
}

static char *phrase_headline(const json_t *comparison)
{
	const json_t *rows = field(comparison, "heavier");
	double counts[SUBJECT_KINDS] = {};

	if (text_or(comparison, "reason", nullptr))
		return format_string("too little data: %s", text_or(comparison, "reason", ""));
	for (size_t i = 0; i < json_array_size(rows); i += rows_of_subject(rows, i))
		for (enum subject_kind kind = 0; kind < SUBJECT_KINDS; kind++)
			counts[kind] +=
				text_is(json_array_get(rows, i), "kind", subject_kind_name(kind));

	auto_free char *subjects = phrase_counts(counts);

	return format_string("%s got heavier", subjects);
}

static char *phrase_scope(const json_t *comparison)
{
	const json_t *compared = field(comparison, "compared");
	auto_free char *subjects =
		phrase_counts((double[]){ number(compared, "tests"), number(compared, "commands"),
					  number(compared, "totals") });

	return format_string("Compared %s, of %s against %s.", subjects,
			     say_many(number(comparison, "new_runs"), "new run").text,
			     say_many(number(comparison, "base_runs"), "base run").text);
}

static void put_text_rows(FILE *out, const json_t *rows, const struct section *section)
{
	size_t i = 0, left = 0;

	for (size_t told = 0; i < json_array_size(rows) && told < ROWS_IN_TEXT; told++) {
		const json_t *row = json_array_get(rows, i);
		const char *reason = text_or(row, "reason", nullptr);

		put_line(out, "  %s %s%s%s", text_or(row, "kind", ""), text_or(row, "name", ""),
			 reason ? ": " : "", reason ?: "");
		for (size_t end = i + rows_of_subject(rows, i); i < end; i++) {
			const char *from = text_or(json_array_get(rows, i), "moved_from", nullptr);
			auto_free char *line = section->has_figures
						       ? phrase_increase(json_array_get(rows, i))
						       : nullptr;

			if (line)
				put_line(out, "    - %s", line);
			if (from)
				put_line(out, "      about as much has gone from %s", from);
		}
	}
	for (; i < json_array_size(rows); i += rows_of_subject(rows, i))
		left++;
	if (left)
		fprintf(out, "  And %zu more; the JSON and JUnit reports list them.\n", left);
}

void comparison_text(FILE *out, const json_t *comparison)
{
	auto_free char *headline = phrase_headline(comparison), *scope = phrase_scope(comparison);
	const json_t *note;
	size_t i;

	put_line(out, "bursar compare: %s", headline);
	for_each_section(section, comparison)
	{
		fprintf(out, "\n%s:\n", section->heading);
		put_text_rows(out, field(comparison, section->key), section);
	}
	fprintf(out, "\n%s\n", scope);
	json_array_foreach(field(comparison, "notes"), i, note)
		put_line(out, "%s", json_string_value(note));
}

/* What differs between a table in Markdown and one in HTML. */
struct table_style {
	void (*put)(FILE *out, const char *text);
	const char *row, *cell, *figure, *row_end;
	size_t rows_most;
};

static void put_table_rows(FILE *out, const json_t *rows, const struct section *section,
			   const struct table_style *style)
{
	for (size_t i = 0; i < json_array_size(rows) && i < style->rows_most; i++) {
		const json_t *row = json_array_get(rows, i);

		fprintf(out, "%s%s ", style->row, text_or(row, "kind", ""));
		style->put(out, text_or(row, "name", ""));
		if (field(row, "moved_from")) {
			fputs(", moved from ", out);
			style->put(out, text_or(row, "moved_from", ""));
		}
		if (section->has_figures) {
			struct cells cells = cells_of(row);

			for (enum column column = 0; column < COLUMNS; column++)
				fprintf(out, "%s%s", column ? style->figure : style->cell,
					cells.text[column]);
		} else if (field(row, "reason")) {
			fprintf(out, "%s%s", style->cell, text_or(row, "reason", ""));
		}
		fputs(style->row_end, out);
	}
}

static void put_markdown_section(FILE *out, const json_t *rows, const struct section *section)
{
	static const struct table_style table = { put_markdown, "| ",	" | ",
						  " | ",	" |\n", ROWS_IN_MARKDOWN };
	static const struct table_style list = { put_markdown, "- ", ": ",
						 "",	       "\n", ROWS_IN_MARKDOWN };
	size_t count = json_array_size(rows);

	if (section->has_figures) {
		fprintf(out, "### %s\n\n| what |", section->heading);
		for (enum column column = 0; column < COLUMNS; column++)
			fprintf(out, " %s |", column_labels[column]);
		fputs("\n|---|---|--:|--:|--:|--:|--:|\n", out);
	} else {
		fprintf(out, "<details><summary>%s: %zu</summary>\n\n", section->heading, count);
	}
	put_table_rows(out, rows, section, section->has_figures ? &table : &list);
	if (count > ROWS_IN_MARKDOWN)
		fprintf(out, "\nAnd %zu more.\n", count - ROWS_IN_MARKDOWN);
	fputs(section->has_figures ? "\n" : "\n</details>\n\n", out);
}

void comparison_markdown(FILE *out, const json_t *comparison)
{
	auto_free char *headline = phrase_headline(comparison), *scope = phrase_scope(comparison);
	const json_t *note;
	size_t i;

	fprintf(out, "## bursar compare: %s\n\n", headline);
	for_each_section(section, comparison)
		put_markdown_section(out, field(comparison, section->key), section);
	fprintf(out, "%s\n\n", scope);
	json_array_foreach(field(comparison, "notes"), i, note)
		fprintf(out, "%s\n\n", json_string_value(note));
}

static void put_page_section(FILE *out, const json_t *rows, const struct section *section)
{
	static const struct table_style table = { put_markup,	  "<tr><td>", "<td>",
						  "<td class=n>", "</tr>\n",  ROWS_IN_PAGE };

	fprintf(out, "<section><h2>%s</h2><table>\n", section->heading);
	if (section->has_figures) {
		fputs("<tr><th>what", out);
		for (enum column column = 0; column < COLUMNS; column++)
			fprintf(out, "<th%s>%s", column ? " class=n" : "", column_labels[column]);
		fputs("</tr>\n", out);
	}
	put_table_rows(out, rows, section, &table);
	fputs("</table>", out);
	if (json_array_size(rows) > ROWS_IN_PAGE)
		fprintf(out, "<p class=aside>And %zu more.</p>",
			json_array_size(rows) - ROWS_IN_PAGE);
	fputs("</section>\n", out);
}

void comparison_html(FILE *out, const json_t *comparison)
{
	auto_free char *headline = phrase_headline(comparison), *scope = phrase_scope(comparison);
	const json_t *note;
	size_t i;

	page_begin(out);
	page_text(out, "<title>bursar compare: ", headline, "</title>\n</head>\n<body>\n");
	fprintf(out, "<header class=%s>",
		text_is(comparison, "result", "ok")	   ? "good"
		: text_is(comparison, "result", "heavier") ? "bad"
							   : "unsure");
	page_text(out, "<h1>", headline, "</h1>\n");
	page_text(out, "<p>", scope, "</p>\n");
	json_array_foreach(field(comparison, "notes"), i, note)
		page_text(out, "<p class=aside>", json_string_value(note), "</p>\n");
	fputs("</header>\n", out);
	for_each_section(section, comparison)
		put_page_section(out, field(comparison, section->key), section);
	fputs("</body>\n</html>\n", out);
}

/* `element` marks it as not passed, and may be null. */
static void put_case(FILE *out, const json_t *row, const char *element, const char *message)
{
	const char *job = text_or(row, "job", nullptr);

	fprintf(out, "    <testcase classname=\"bursar.compare.%s\"",
		text_or(row, "kind", "result"));
	page_text(out, " name=\"", text_or(row, "name", "comparison"), job ? " in " : "");
	page_text(out, "", job ?: "", element ? "\">" : "\"/>\n");
	if (element) {
		fprintf(out, "<%s", element);
		page_text(out, " message=\"", message, "\">");
		put_markup(out, message);
		fprintf(out, "</%s></testcase>\n", element);
	}
}

static size_t put_failures(FILE *out, const json_t *rows)
{
	size_t cases = 0;

	for (size_t i = 0; i < json_array_size(rows); cases++) {
		const json_t *row = json_array_get(rows, i);
		auto_free char *message = nullptr;

		for (size_t end = i + rows_of_subject(rows, i); i < end; i++) {
			auto_free char *before = message;
			auto_free char *line = phrase_increase(json_array_get(rows, i));

			message = format_string("%s%s%s", before ?: "", before ? ". " : "", line);
		}
		put_case(out, row, "failure", message);
	}
	return cases;
}

/* Returns how many. */
static size_t put_cases(FILE *out, const json_t *rows, const char *element, const char *message)
{
	const json_t *row;
	size_t i;

	json_array_foreach(rows, i, row)
		put_case(out, row, element, text_or(row, "reason", message));
	return json_array_size(rows);
}

void comparison_junit(FILE *out, const json_t *comparison)
{
	const char *reason = text_or(comparison, "reason", nullptr);
	auto_free char *cases = nullptr, *summary = view_render(comparison_text, comparison);
	FILE *body = open_text(&cases);
	size_t failures = put_failures(body, field(comparison, "heavier"));
	size_t passes = put_cases(body, field(comparison, "no_heavier"), nullptr, nullptr);
	size_t skips = put_cases(body, field(comparison, "new"), "skipped", "it is new");

	skips += put_cases(body, field(comparison, "missing"), "skipped", "it is missing");
	skips += put_cases(body, field(comparison, "not_compared"), "skipped", "");
	put_case(body, nullptr, reason ? "error" : nullptr, reason);
	fclose(body);

	auto_free char *counts =
		format_string("tests=\"%zu\" failures=\"%zu\" errors=\"%d\" skipped=\"%zu\"",
			      failures + passes + skips + 1, failures, reason != nullptr, skips);

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"bursar\" %s>\n"
		"  <testsuite name=\"bursar compare\" %s>\n%s    <system-out>",
		counts, counts, cases);
	put_markup_lines(out, summary);
	fputs("</system-out>\n  </testsuite>\n</testsuites>\n", out);
}

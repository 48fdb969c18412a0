#include "judge/known.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/glob.h"
#include "base/text.h"
#include "base/units.h"

#define LINE_BYTES_MAX 2000
#define FIELDS_MAX 4
#define WILDCARDS "*?["
#define QUICK_PATTERN_BYTES 4096
#define BOM "\ufeff"
#define NO_BREAK_SPACE "\u00a0"
#define EXAMPLE "as in '1 server | file | open_log (log.c)'; 'bursar known' writes such lines"

static size_t blank_length(const char *at)
{
	return isblank((unsigned char)*at) ? 1 : strncmp(at, NO_BREAK_SPACE, 2) ? 0 : 2;
}

/* Without its comment, and with one space between words and round each bar. */
static void tidy_line(char *tidy, const char *line, size_t length)
{
	char *out = tidy;
	bool gap = true;

	for (const char *at = line; at < line + length && !(gap && *at == '#');) {
		size_t blank = blank_length(at);

		if (!blank) {
			if (out > tidy && (gap || *at == '|'))
				*out++ = ' ';
			*out++ = *at;
		}
		gap = blank || *at == '|';
		at += blank ?: 1;
	}
	*out = '\0';
}

static int check_fields(char *key)
{
	size_t bars = 0;

	for (const char *at = key; (at = strchr(at, '|')); at++, bars++)
		if (at == key || !at[1] || at[2] == '|')
			return fail(EINVAL, "a field between bars is empty");
	if (!bars || bars >= FIELDS_MAX)
		return fail(EINVAL, "an entry has two to four fields between bars, " EXAMPLE);
	for (char *kind = strchr(key, '|') + 2; *kind && *kind != ' '; kind++)
		*kind = (char)tolower((unsigned char)*kind);
	return 0;
}

static int add_entry(struct known *known, const char *line, size_t length)
{
	if (length > LINE_BYTES_MAX)
		return fail(E2BIG, "the line is longer than %d bytes", LINE_BYTES_MAX);

	/* No allocation: a client's file is parsed on the loop, and may have a million lines. */
	char tidy[2 * LINE_BYTES_MAX + 1], *key = tidy;

	tidy_line(tidy, line, length);

	const char *number = strsep(&key, " ");
	uint64_t count = ANY_COUNT;

	if (!*number)
		return 0;
	if (!key || (strcmp(number, "*") && (parse_count(number, INT_MAX, &count) || !count)))
		return fail(EINVAL, "an entry starts with a count above zero or *, " EXAMPLE);
	if (known->entries.count == KNOWN_ENTRIES_MAX)
		return fail(E2BIG, "there are more than %d entries", KNOWN_ENTRIES_MAX);

	int error = check_fields(key);

	if (!error)
		*vec_push(&known->entries) =
			(struct known_entry){ .key = text_clean(key, strlen(key)), .count = count };
	return error;
}

static int by_key(const void *a, const void *b)
{
	return strcmp(((const struct known_entry *)a)->key, ((const struct known_entry *)b)->key);
}

/* A merge of two branches may leave an entry twice. */
static void sort_entries(struct known *known)
{
	struct known_entry *kept = nullptr;

	vec_sort(&known->entries, by_key);
	vec_foreach(entry, &known->entries) {
		if (kept && !by_key(kept, entry)) {
			kept->count = MAX(kept->count, entry->count);
			free(entry->key);
		} else {
			kept = kept ? kept + 1 : entry;
			*kept = (struct known_entry){ .key = entry->key, .count = entry->count };
		}
	}
	known->entries.count = kept ? kept + 1 - known->entries.items : 0;
}

static bool has_few_leftover_patterns(const struct known *known)
{
	static const char *const kinds[] = { "| process", "| shm_file", "| sysv_" };
	size_t bytes = 0;

	vec_foreach(entry, &known->entries) {
		const char *kind = strchr(entry->key, '|');

		for (size_t i = 0; kind && i < ARRAY_SIZE(kinds); i++)
			if (!strncmp(kind, kinds[i], strlen(kinds[i])) && strpbrk(kind, WILDCARDS))
				bytes += strlen(entry->key);
	}
	return bytes <= QUICK_PATTERN_BYTES;
}

int known_parse(const char *name, const char *text, struct known **result)
{
	struct known *known = must(malloc(sizeof(*known)));
	const char *at = text + (strncmp(text, BOM, strlen(BOM)) ? 0 : strlen(BOM));

	*known = (struct known){ .references = 1,
				 .name = text_clean(name, strlen(name)),
				 .text = must(strdup(text)) };
	for (int line = 1; *at; line++) {
		size_t length = strcspn(at, "\r\n");
		int error = add_entry(known, at, length);

		if (error) {
			known_put(known);
			return fail(-error, "%s:%d: %s", name, line, failure());
		}
		at += length;
		at += !strncmp(at, "\r\n", 2) ? 2 : *at != '\0';
	}
	sort_entries(known);
	known->quick_for_leftovers = has_few_leftover_patterns(known);
	*result = known;
	return 0;
}

struct known *known_hold(struct known *known)
{
	if (known)
		known->references++;
	return known;
}

void known_put(struct known *known)
{
	if (!known || --known->references)
		return;
	vec_foreach(entry, &known->entries)
		free(entry->key);
	vec_free(&known->entries);
	free(known->name);
	free(known->text);
	free(known);
}

char *known_line(const char *key, size_t count)
{
	return count == ANY_COUNT ? format_string("* %s", key)
				  : format_string("%zu %s", count, key);
}

/* The first entry that starts with this much of the key, or else a later one. */
static size_t first_with(const struct known *known, const char *key, size_t length)
{
	size_t low = 0, high = known->entries.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (strncmp(known->entries.items[middle].key, key, length) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

#define for_each_entry_with(entry, known, prefix, length)                                 \
	for (struct known_entry *entry =                                                  \
		     (known)->entries.count                                               \
			     ? (known)->entries.items + first_with(known, prefix, length) \
			     : nullptr;                                                   \
	     entry && entry < (known)->entries.items + (known)->entries.count &&          \
	     !strncmp(entry->key, prefix, length);                                        \
	     entry++)

static struct known_entry *find_exactly(const struct known *known, const char *key)
{
	return vec_search(&known->entries, &(struct known_entry){ .key = (char *)key }, by_key);
}

/*
 * The name after the kind is a glob. Functions have stars of their own, so for an origin or a
 * caller only a lone `*` stands for any.
 */
static bool fields_match(const char *pattern, const char *key)
{
	auto_free char *patterns = must(strdup(pattern)), *fields = must(strdup(key));
	char *wanted = patterns, *given = fields;

	for (int field = 0; wanted && given; field++) {
		char *one = strsep(&wanted, "|"), *other = strsep(&given, "|");

		if (wanted)
			wanted++ [-2] = '\0';
		if (given)
			given++ [-2] = '\0';
		if (field == 1 ? !glob_text(one, other) : strcmp(one, "*") && strcmp(one, other))
			return false;
	}
	return !given && (!wanted || !strcmp(wanted, "*"));
}

/* How much of each entry one holder has used. */
struct use {
	uint32_t holder;
	size_t count;
};

static bool take_room(struct known *known, struct use *uses, struct known_entry *entry,
		      const struct leak_group *group)
{
	struct use *use = &uses[entry - known->entries.items];

	if (use->holder != group->holder)
		*use = (struct use){ .holder = group->holder };
	entry->seen = true;
	if (group->count > entry->count - use->count)
		return false;
	use->count += group->count;
	return true;
}

static void match_exactly(struct known *known, struct use *uses, const struct leak_group *group,
			  struct standing *standing)
{
	struct known_entry *entry = find_exactly(known, group->key);

	standing->entry = entry;
	if (entry && take_room(known, uses, entry, group))
		standing->is = STANDING_KNOWN;
}

/* The program and the kind are no patterns, which keeps the search short. */
static void match_patterns(struct known *known, struct use *uses, const struct leak_group *group,
			   struct standing *standing)
{
	const char *kind = strchr(group->key, '|') + 2;
	size_t length = kind + strcspn(kind, " ") - group->key;

	for_each_entry_with(entry, known, group->key, length)
	{
		if (standing->is == STANDING_KNOWN)
			return;
		if (!strpbrk(entry->key + length, WILDCARDS) ||
		    !fields_match(entry->key, group->key))
			continue;
		standing->entry = standing->entry ?: entry;
		if (take_room(known, uses, entry, group)) {
			standing->is = STANDING_KNOWN;
			standing->entry = entry;
		}
	}
}

static bool ends_origin(const char *key, size_t length)
{
	return !key[length] || !strncmp(key + length, KEY_SEPARATOR, strlen(KEY_SEPARATOR));
}

static size_t weight_of(const struct known_entry *entry)
{
	return entry->count == ANY_COUNT ? 1 : entry->count;
}

/* `run` has the groups of one origin in one holder. */
static void weigh_origin(struct known *known, const struct leak_group *const *run, size_t count,
			 const struct leak_group *first, struct standing *standings)
{
	size_t length = run[0]->origin_length, allowed = 0, total = 0;
	bool moved = false;

	for_each_entry_with(entry, known, run[0]->key, length) allowed +=
		ends_origin(entry->key, length) ? weight_of(entry) : 0;
	for (size_t i = 0; i < count && allowed; i++) {
		struct standing *standing = &standings[run[i] - first];

		standing->allowed = allowed;
		standing->share = standing->is == STANDING_KNOWN
					  ? MIN(run[i]->count, weight_of(standing->entry))
					  : run[i]->count;
		total += standing->share;
	}
	for (size_t i = 0; i < count && allowed && total <= allowed; i++) {
		struct standing *standing = &standings[run[i] - first];

		moved |= standing->is == STANDING_NEW;
		standing->is = standing->is ?: STANDING_MOVED;
	}
	if (moved)
		for_each_entry_with(entry, known, run[0]->key, length) entry->seen |=
			ends_origin(entry->key, length);
}

static int by_origin(const void *left, const void *right)
{
	const struct leak_group *a = *(const struct leak_group *const *)left;
	const struct leak_group *b = *(const struct leak_group *const *)right;

	return ORDER(a->holder, b->holder)
		       ?: ORDER(a->origin_length, b->origin_length)
				  ?: strncmp(a->key, b->key, a->origin_length);
}

struct standing *known_judge(struct known *known, const struct leak_groups *groups)
{
	const struct leak_group *first = groups->list.items;
	size_t count = groups->list.count;
	struct standing *standings = must(calloc(count + 1, sizeof(*standings)));
	auto_free struct use *uses = must(calloc(known->entries.count + 1, sizeof(*uses)));
	auto_free const struct leak_group **sorted = must(calloc(count + 1, sizeof(void *)));

	for (size_t i = 0; i < count; i++)
		sorted[i] = first + i;
	qsort(sorted, count, sizeof(void *), by_origin);
	for (size_t from = 0, to; from < count; from = to) {
		for (to = from; to < count && sorted[to]->holder == sorted[from]->holder; to++)
			match_exactly(known, uses, sorted[to], &standings[sorted[to] - first]);
		for (size_t i = from; i < to; i++)
			match_patterns(known, uses, sorted[i], &standings[sorted[i] - first]);
	}
	for (size_t from = 0, to = 0; from < count; from = to) {
		while (to < count && !by_origin(&sorted[from], &sorted[to]))
			to++;
		if (sorted[from]->origin_length)
			weigh_origin(known, sorted + from, to - from, first, standings);
	}
	return standings;
}

bool known_has_gauge(struct known *known, const char *key, uint64_t growth)
{
	struct known_entry *entry = find_exactly(known, key);

	if (entry)
		entry->seen = true;
	return entry && growth <= entry->count;
}

int known_append(char **text, size_t *length, const char *part)
{
	size_t size = strlen(part);

	if (*length + size > KNOWN_BYTES_MAX)
		return fail(EFBIG, "the file of known leaks is larger than 1 MiB");
	*text = must(realloc(*text, *length + size + 1));
	memcpy(*text + *length, part, size + 1);
	*length += size;
	return 0;
}

#include "judge/rules.h"

#include <ctype.h>
#include <string.h>

#include "base/error.h"
#include "base/glob.h"

#define SEPARATORS " \t,"
#define KEY_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define RULE_FOR_BOTH (RULE_FOR_LEAKS | RULE_FOR_PROCESSES)

struct subject {
	enum leak_kind kind;
	const json_t *item;
};

struct key {
	const char *name;
	unsigned subjects;
	bool (*test)(const struct key *key, const char *pattern, const struct subject *subject);
	const char *field;
	bool (*glob)(const char *pattern, const char *text);
};

struct condition {
	const struct key *key;
	bool negated;
	VEC(char *) patterns; /* alternatives */
};

struct rule {
	char *text;
	VEC(struct condition) conditions;
};

static const char *text_of(const json_t *object, const char *field)
{
	return json_string_value(json_object_get(object, field));
}

static bool field_matches(const json_t *object, const char *field, const char *pattern,
			  bool (*glob)(const char *pattern, const char *text))
{
	const char *text = text_of(object, field);

	return text && glob(pattern, text);
}

static bool test_field(const struct key *key, const char *pattern, const struct subject *subject)
{
	return field_matches(subject->item, key->field, pattern, key->glob);
}

static bool test_frames(const struct key *key, const char *pattern, const struct subject *subject)
{
	const json_t *stack = json_object_get(subject->item, "stack");

	for (size_t i = 0; i < json_array_size(stack); i++)
		if (field_matches(json_array_get(stack, i), key->field, pattern, key->glob))
			return true;
	return false;
}

static bool test_number(const struct key *key, const char *pattern, const struct subject *subject)
{
	const json_t *number = json_object_get(subject->item, key->field);
	char text[24];

	snprintf(text, sizeof(text), "%lld", (long long)json_integer_value(number));
	return json_is_integer(number) && glob_text(pattern, text);
}

static bool test_flag(const struct key *key, const char *pattern, const struct subject *subject)
{
	const json_t *flag = json_object_get(subject->item, key->field);

	return json_is_boolean(flag) && !strcasecmp(pattern, json_is_true(flag) ? "yes" : "no");
}

static bool same_word(const char *pattern, const char *text)
{
	return !strcasecmp(pattern, text) || glob_text(pattern, text);
}

static bool test_kind(const struct key *key, const char *pattern, const struct subject *subject)
{
	static const char *const names[][2] = {
		[LEAK_FDS] = { "fd", "fds" },
		[LEAK_THREADS] = { "thread", "threads" },
		[LEAK_PROCS] = { "proc", "procs" },
		[LEAK_MAPS] = { "map", "maps" },
	};

	(void)key;
	return !strcasecmp(pattern, names[subject->kind][0]) ||
	       !strcasecmp(pattern, names[subject->kind][1]) ||
	       field_matches(subject->item, subject->kind == LEAK_PROCS ? "state" : "kind", pattern,
			     same_word);
}

/* A path may also be a socket's description, whose first word is its protocol. */
static bool glob_target(const char *pattern, const char *path)
{
	size_t length = strlen(pattern);

	return glob_text(pattern, path) || glob_file(pattern, path) ||
	       (*path != '/' && !strncmp(pattern, path, length) && path[length] == ' ');
}

static char *command_line(const json_t *item)
{
	const json_t *args = json_object_get(item, "args");
	char *line = NULL;
	size_t length;
	FILE *out = must(open_memstream(&line, &length));

	fputs(json_string_value(args) ?: "", out);
	for (size_t i = 0; i < json_array_size(args); i++)
		fprintf(out, "%s%s", i ? " " : "",
			json_string_value(json_array_get(args, i)) ?: "");
	fclose(out);
	return line;
}

static bool test_args(const struct key *key, const char *pattern, const struct subject *subject)
{
	auto_free char *line = command_line(subject->item);
	auto_free char *anywhere = format_string("*%s*", pattern);

	(void)key;
	return strstr(line, pattern) || glob_text(anywhere, line);
}

/* What follows -c is a shell's script: the shell that starts a daemon is not that daemon. */
static bool names_an_argument(const char *pattern, const json_t *item)
{
	if (!json_object_get(item, "args"))
		return false;

	auto_free char *line = command_line(item);
	char *rest = line;

	for (char *word; (word = strsep(&rest, " "));) {
		size_t length = strlen(word);

		if (*word == '-' && length <= 5 && word[length - 1] == 'c')
			break;
		if (glob_argument(pattern, word))
			return true;
	}
	return false;
}

static bool test_anything(const struct key *key, const char *pattern, const struct subject *subject)
{
	return test_kind(key, pattern, subject) ||
	       field_matches(subject->item, "path", pattern, glob_target) ||
	       field_matches(subject->item, "exe", pattern, glob_file) ||
	       field_matches(subject->item, "comm", pattern, glob_comm) ||
	       test_frames(key, pattern, subject) || names_an_argument(pattern, subject->item);
}

static const struct key bare_word = { "", RULE_FOR_BOTH, test_anything, "function", glob_function };

static const struct key keys[] = {
	{ "kind", RULE_FOR_LEAKS, test_kind, NULL, NULL },
	{ "path", RULE_FOR_LEAKS, test_field, "path", glob_target },
	{ "fd", RULE_FOR_LEAKS, test_number, "fd", NULL },
	{ "cloexec", RULE_FOR_LEAKS, test_flag, "cloexec", NULL },
	{ "exe", RULE_FOR_BOTH, test_field, "exe", glob_file },
	{ "name", RULE_FOR_BOTH, test_field, "comm", glob_comm },
	{ "comm", RULE_FOR_BOTH, test_field, "comm", glob_comm },
	{ "parent", RULE_FOR_LEAKS, test_field, "parent_exe", glob_file },
	{ "stack", RULE_FOR_LEAKS, test_frames, "function", glob_function },
	{ "function", RULE_FOR_LEAKS, test_frames, "function", glob_function },
	{ "module", RULE_FOR_LEAKS, test_frames, "module", glob_file },
	{ "runtime", RULE_FOR_LEAKS, test_field, "runtime", glob_text },
	{ "args", RULE_FOR_PROCESSES, test_args, NULL, NULL },
};

static const struct key *find_key(const char *name, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (strlen(keys[i].name) == length && !strncasecmp(keys[i].name, name, length))
			return &keys[i];
	return NULL;
}

/*
 * The length of the "key=" or "key!=" at `at`, or 0. "key:" counts only for a key that exists,
 * since "memfd:cache" is a path.
 */
static size_t key_length(const char *at)
{
	size_t letters = strspn(at, KEY_LETTERS), length = letters + strspn(at + letters, " \t");

	if (at[letters] == ':' && at[letters + 1] != ':' && find_key(at, letters))
		return letters + 1;
	length += at[length] == '!';
	return letters && at[length] == '=' ? length + 1 : 0;
}

/* A pattern may hold spaces and commas, so it runs up to the next key. */
static const char *pattern_end(const char *at)
{
	while (*at) {
		size_t gap = strspn(at, SEPARATORS);

		if (gap && key_length(at + gap))
			break;
		at += gap ?: 1;
	}
	return at;
}

static int add_pattern(struct condition *condition, const char *at, const char *end)
{
	while (at < end && isblank((unsigned char)*at))
		at++;
	while (at < end && strchr(SEPARATORS, end[-1]))
		end--;
	if (end - at >= 2 && strchr("'\"", *at) && end[-1] == *at) {
		at++;
		end--;
	}
	if (at == end)
		return fail(EINVAL, "a pattern is empty");
	*vec_push(&condition->patterns) = must(strndup(at, end - at));
	return 0;
}

static int add_condition(struct rule *rule, const char **cursor, unsigned subjects)
{
	struct condition *condition = vec_push(&rule->conditions);
	const char *at = *cursor;
	size_t length = key_length(at);
	int letters = (int)strspn(at, KEY_LETTERS);

	condition->key = length ? find_key(at, letters) : &bare_word;
	condition->negated = length && at[length - 2] == '!';
	if (!condition->key || !(condition->key->subjects & subjects))
		return fail(EINVAL, "'%.*s' is not one of %s", letters, at,
			    subjects & RULE_FOR_LEAKS
				    ? "kind, path, fd, cloexec, exe, name, parent, stack, module "
				      "and runtime"
				    : "name, exe and args");
	at += length;

	const char *end = pattern_end(at);
	int error = 0;

	for (const char *bar; !error && (bar = memchr(at, '|', end - at)); at = bar + 1)
		error = add_pattern(condition, at, bar);
	*cursor = end + strspn(end, SEPARATORS);
	return error ?: add_pattern(condition, at, end);
}

static void rule_free(struct rule *rule)
{
	vec_foreach(condition, &rule->conditions) {
		vec_foreach(pattern, &condition->patterns)
			free(*pattern);
		vec_free(&condition->patterns);
	}
	vec_free(&rule->conditions);
	free(rule->text);
	free(rule);
}

int rules_add_for(struct rules *rules, const char *text, unsigned subjects)
{
	if (rules->list.count >= RULES_MAX)
		return fail(E2BIG, "there are more than %d rules", RULES_MAX);
	if (strlen(text) > RULE_LENGTH_MAX)
		return fail(E2BIG, "a rule is longer than %d bytes", RULE_LENGTH_MAX);

	struct rule *rule = must(calloc(1, sizeof(*rule)));
	const char *at = text + strspn(text, SEPARATORS);
	int error;

	do
		error = add_condition(rule, &at, subjects);
	while (!error && *at);
	if (error) {
		rule_free(rule);
		return fail(EINVAL, "'%.200s' is not a rule: %s; write one like '%s'", text,
			    failure(),
			    subjects & RULE_FOR_LEAKS ? "kind=file path=*.log"
						      : "exe=java args=GradleDaemon");
	}
	rule->text = must(strdup(text));
	*vec_push(&rules->list) = rule; // NOLINT(bugprone-sizeof-expression)
	return 0;
}

int rules_add(struct rules *rules, const char *text)
{
	return rules_add_for(rules, text, RULE_FOR_BOTH);
}

void rules_free(struct rules *rules)
{
	vec_foreach(rule, &rules->list)
		rule_free(*rule);
	vec_free(&rules->list);
}

const char *rule_text(const struct rule *rule)
{
	return rule->text;
}

static bool condition_holds(const struct condition *condition, const struct subject *subject)
{
	vec_foreach(pattern, &condition->patterns)
		if (condition->key->test(condition->key, *pattern, subject))
			return !condition->negated;
	return condition->negated;
}

static bool rule_holds(const struct rule *rule, const struct subject *subject)
{
	vec_foreach(condition, &rule->conditions)
		if (!condition_holds(condition, subject))
			return false;
	return true;
}

const char *rules_match(const struct rules *rules, enum leak_kind kind, const json_t *item)
{
	const struct subject subject = { kind, item };

	vec_foreach(rule, &rules->list)
		if (rule_holds(*rule, &subject))
			return (*rule)->text;
	return NULL;
}

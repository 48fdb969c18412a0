/* Parses rules, and keeps lists of them. */
#include "judge/rules.h"

#include <ctype.h>
#include <malloc.h>
#include <search.h>
#include <string.h>

#include "base/error.h"
#include "judge/rule_parts.h"

#define SEPARATORS " \t,"
#define KEY_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

/*
 * The length of the "key=" or "key!=" at `at`, or 0. "key:" counts only for a key that exists,
 * since "memfd:cache" is a path.
 */
static size_t key_length(const char *at)
{
	size_t letters = strspn(at, KEY_LETTERS), length = letters + strspn(at + letters, " \t");

	if (at[letters] == ':' && at[letters + 1] != ':' && rule_key_find(at, letters))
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

/* `most` reads like a condition, but limits the whole rule. */
static int take_most(struct rule *rule)
{
	struct condition *condition = &rule->conditions.items[rule->conditions.count - 1];
	const char *text = condition->patterns.items[0];
	size_t digits = strspn(text, "0123456789");

	rule->most = digits <= 9 && !text[digits] ? strtoul(text, nullptr, 10) : 0;
	if (!rule->most || condition->negated || condition->patterns.count > 1)
		return fail(EINVAL, "'most' takes one number above 0, as in most=2");
	free(condition->patterns.items[0]);
	vec_free(&condition->patterns);
	rule->conditions.count--;
	return 0;
}

static int add_condition(struct rule *rule, const char **cursor, unsigned subjects)
{
	struct condition *condition = vec_push(&rule->conditions);
	const char *at = *cursor;
	size_t length = key_length(at);
	int letters = (int)strspn(at, KEY_LETTERS);

	condition->key = length ? rule_key_find(at, letters) : &rule_bare_word;
	condition->negated = length && at[length - 2] == '!';
	if (!condition->key || !(condition->key->subjects & subjects))
		return fail(EINVAL, "'%.*s' is not one of %s", letters, at,
			    subjects & RULE_FOR_LEAKS
				    ? "kind, path, fd, cloexec, shared, exe, script, name, parent, "
				      "stack, module, caller, when, most and runtime"
				    : "name, exe and args");
	at += length;

	const char *end = pattern_end(at);
	int error = 0;

	for (const char *bar; !error && (bar = memchr(at, '|', end - at)); at = bar + 1)
		error = add_pattern(condition, at, bar);
	*cursor = end + strspn(end, SEPARATORS);
	error = error ?: add_pattern(condition, at, end);
	return !error && !strcmp(condition->key->name, "most") ? take_most(rule) : error;
}

static void rule_put(struct rule *rule)
{
	if (--rule->references)
		return;
	vec_foreach(condition, &rule->conditions) {
		vec_foreach(pattern, &condition->patterns)
			free(*pattern);
		vec_free(&condition->patterns);
	}
	vec_free(&rule->conditions);
	free(rule->text);
	free(rule);
}

static void append(struct rules *rules, struct rule *rule)
{
	*vec_push(&rules->list) = rule; // NOLINT(bugprone-sizeof-expression)
	rules->conditions += rule->conditions.count;
	rules_forget_stacks(rules);
}

void rules_include(struct rules *rules, const struct rules *other)
{
	vec_foreach(rule, &other->list) {
		(*rule)->references++;
		append(rules, *rule);
	}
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

	rule->references = 1;
	do
		error = add_condition(rule, &at, subjects);
	while (!error && *at);
	if (error) {
		rule_put(rule);
		return fail(EINVAL, "'%.200s' is not a rule: %s; write one like '%s'", text,
			    failure(),
			    subjects & RULE_FOR_LEAKS ? "kind=file path=*.log"
						      : "exe=java args=GradleDaemon");
	}
	rule->text = must(strdup(text));
	append(rules, rule);
	return 0;
}

int rules_add(struct rules *rules, const char *text)
{
	return rules_add_for(rules, text, RULE_FOR_BOTH);
}

void rules_free(struct rules *rules)
{
	vec_foreach(rule, &rules->list)
		rule_put(*rule);
	vec_free(&rules->list);
	rules->conditions = 0;
	rules_forget_stacks(rules);
	tdestroy(take(rules->uses), free);
}

static size_t rule_bytes(const struct rule *rule)
{
	size_t bytes =
		sizeof(*rule) + malloc_usable_size(rule->text) + vec_bytes(&rule->conditions);

	vec_foreach(condition, &rule->conditions) {
		bytes += vec_bytes(&condition->patterns);
		vec_foreach(pattern, &condition->patterns)
			bytes += malloc_usable_size(*pattern);
	}
	return bytes;
}

size_t rules_bytes(const struct rules *rules)
{
	size_t bytes = vec_bytes(&rules->list); // NOLINT(bugprone-sizeof-expression)

	vec_foreach(rule, &rules->list)
		bytes += (*rule)->references == 1 ? rule_bytes(*rule) : 0;
	return bytes;
}

const char *rule_text(const struct rule *rule)
{
	return rule->text;
}

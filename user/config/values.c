#include "config/table.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>

#include "base/error.h"
#include "base/units.h"

#define CAPACITY_LEAST 16
#define CAPACITY_MOST 262144 /* account.states has 19 bits for the threads that wait */

static void emit(const struct slot *slot, struct settings *out, char *value)
{
	*vec_push(&out->list) = (struct setting){ slot->row->name, value };
}

static int store_amount(const struct slot *slot, uint64_t amount, const char *example)
{
	if (!amount && !(slot->row->traits & MAY_BE_ZERO))
		return fail(EINVAL, "it must be above zero, such as %s; for none, leave it out",
			    example);
	if (slot->row->size == sizeof(uint32_t))
		*(uint32_t *)slot->field = (uint32_t)amount;
	else
		*(uint64_t *)slot->field = amount;
	return 0;
}

static int parse_duration_value(const struct slot *slot, const char *text)
{
	uint64_t ns;

	return parse_duration(text, &ns) ?: store_amount(slot, ns, "30s");
}

static void print_duration(const struct slot *slot, struct settings *out)
{
	emit(slot, out, format_string("%" PRIu64 "ns", *(uint64_t *)slot->field));
}

static int parse_size_value(const struct slot *slot, const char *text)
{
	uint64_t bytes;

	return parse_size(text, &bytes) ?: store_amount(slot, bytes, "2G");
}

static int parse_count_value(const struct slot *slot, const char *text)
{
	uint64_t count;

	return parse_count(text, INT_MAX, &count) ?: store_amount(slot, count, "100");
}

static int parse_capacity(const struct slot *slot, const char *text)
{
	uint64_t count;
	int error = parse_count(text, CAPACITY_MOST, &count);

	if (!error && count < CAPACITY_LEAST)
		return fail(EINVAL, "it must be at least %d", CAPACITY_LEAST);
	return error ?: store_amount(slot, count, "65536");
}

static void print_number(const struct slot *slot, struct settings *out)
{
	uint64_t number = slot->row->size == sizeof(uint32_t) ? *(uint32_t *)slot->field
							      : *(uint64_t *)slot->field;

	emit(slot, out, format_string("%" PRIu64, number));
}

static int parse_scale(const struct slot *slot, const char *text)
{
	double scale = 0;
	int error = strcasecmp(text, "auto") ? parse_factor(text, &scale) : 0;

	if (error)
		return error;
	if (scale < 1 && strcasecmp(text, "auto"))
		return fail(EINVAL, "'%.80s' is below 1; a scale only lengthens --cpu, as 2.5 does",
			    text);
	*(double *)slot->field = scale;
	return 0;
}

static void print_scale(const struct slot *slot, struct settings *out)
{
	double scale = *(double *)slot->field;

	emit(slot, out, scale ? format_string("%.9f", scale) : must(strdup("auto")));
}

static int parse_signal(const struct slot *slot, const char *text)
{
	const char *name = text + (strncasecmp(text, "SIG", 3) ? 0 : 3);
	uint64_t number = 0;

	if (parse_count(text, SIGRTMAX, &number))
		for (int known = 1; known < NSIG; known++)
			if (sigabbrev_np(known) && !strcasecmp(name, sigabbrev_np(known)))
				number = known;
	if (!number)
		return fail(EINVAL, "'%.80s' is not a signal; write one like TERM, SIGQUIT or 15",
			    text);
	*(int *)slot->field = (int)number;
	return 0;
}

static void print_signal(const struct slot *slot, struct settings *out)
{
	emit(slot, out, format_string("%d", *(int *)slot->field));
}

/* Which of the words between bars the text is, or -1. */
static int word_index(const char *words, const char *text)
{
	for (int index = 0; *words; index++) {
		size_t length = strcspn(words, "|");

		if (strlen(text) == length && !strncasecmp(words, text, length))
			return index;
		words += length + (words[length] == '|');
	}
	return -1;
}

bool says_yes(const char *text)
{
	return word_index("yes|true|on|1", text) >= 0;
}

static bool says_no(const char *text)
{
	return word_index("no|false|off|0|none", text) >= 0;
}

static int parse_flag(const struct slot *slot, const char *text)
{
	if (!says_yes(text) && !says_no(text))
		return fail(EINVAL, "'%.80s' is neither yes nor no", text);
	*(bool *)slot->field = says_yes(text);
	return 0;
}

static void print_flag(const struct slot *slot, struct settings *out)
{
	emit(slot, out, must(strdup(*(bool *)slot->field ? "yes" : "no")));
}

/* The default of --leftovers depends on the budgets, and has no word. */
static int first_choice(const struct slot *slot)
{
	return slot->row->offset == offsetof(struct options, leftovers) ? LEFTOVERS_KEEP : 0;
}

static int parse_choice(const struct slot *slot, const char *text)
{
	int index = word_index(slot->row->argument, text);

	if (index < 0)
		return fail(EINVAL, "'%.80s' is not one of %s", text, slot->row->argument);
	if (slot->row->size == sizeof(bool))
		*(bool *)slot->field = index;
	else
		*(unsigned *)slot->field = first_choice(slot) + index;
	return 0;
}

static void print_choice(const struct slot *slot, struct settings *out)
{
	const char *word = slot->row->argument;
	int value = slot->row->size == sizeof(bool) ? *(bool *)slot->field : *(int *)slot->field;

	for (int index = first_choice(slot); index < value; index++)
		word = strchr(word, '|') + 1;
	if (value >= first_choice(slot))
		emit(slot, out, must(strndup(word, strcspn(word, "|"))));
}

static int check_text(const char *text)
{
	if (strlen(text) >= PATH_MAX)
		return fail(E2BIG, "it is longer than %d bytes", PATH_MAX - 1);
	return *text ? 0 : fail(EINVAL, "it is empty");
}

static int parse_text(const struct slot *slot, const char *text)
{
	char **field = slot->field;
	int error = check_text(text);

	if (!error) {
		free(*field);
		*field = must(strdup(text));
	}
	return error;
}

static void print_text(const struct slot *slot, struct settings *out)
{
	if (*(char **)slot->field)
		emit(slot, out, must(strdup(*(char **)slot->field)));
}

static int parse_texts(const struct slot *slot, const char *text)
{
	struct strings *strings = slot->field;
	int error = check_text(text);

	if (strings->list.count >= RULES_MAX)
		return fail(E2BIG, "there are more than %d of them", RULES_MAX);
	if (!error)
		*vec_push(&strings->list) = must(strdup(text));
	return error;
}

static void print_texts(const struct slot *slot, struct settings *out)
{
	vec_foreach(text, &((struct strings *)slot->field)->list)
		emit(slot, out, must(strdup(*text)));
}

static void release_texts(void *field)
{
	struct strings *strings = field;

	vec_foreach(text, &strings->list)
		free(*text);
	vec_free(&strings->list);
}

unsigned default_leaks(enum option_scope scope)
{
	return scope == FOR_CHECK ? LEAK_HELD : LEAK_FDS | LEAK_PROCS;
}

static char *join_kinds(unsigned kinds, const char *separator)
{
	char *list = nullptr;

	for_each_kind(kind) {
		if (kinds & 1U << kind) {
			auto_free char *before = list;

			list = format_string("%s%s%s", before ?: "", before ? separator : "",
					     resource_classes[kind].plural);
		}
	}
	return list;
}

int parse_leak_kinds(const char *text, unsigned *kinds)
{
	auto_free char *copy = must(strdup(text));
	auto_free char *words = join_kinds(LEAK_ALL, "|"), *names = join_kinds(LEAK_ALL, ", ");
	unsigned found = 0;
	char *rest;

	for (char *word = strtok_r(copy, ", \t", &rest); word;
	     word = strtok_r(nullptr, ", \t", &rest)) {
		int index = word_index(words, word);

		if (index < 0 && strcasecmp(word, "all") != 0)
			return fail(EINVAL, "'%.80s' is not one of %s and all", word, names);
		found |= index < 0 ? LEAK_ALL : 1U << index;
	}
	if (!found)
		return fail(EINVAL, "the list is empty; write one like fds,procs");
	*kinds = found;
	return 0;
}

static int parse_leaks(const struct slot *slot, const char *text)
{
	if (!says_yes(text) && !says_no(text))
		return parse_leak_kinds(text, slot->field);

	unsigned *kinds = slot->field;
	/* A span checks by default, so a bare --leaks can only mean more. */
	unsigned before = slot->scope == FOR_SPAN ? *kinds : 0;

	*kinds = says_yes(text) ? before | default_leaks(slot->scope) : 0;
	return 0;
}

static void print_leaks(const struct slot *slot, struct settings *out)
{
	emit(slot, out, join_kinds(*(unsigned *)slot->field, ",") ?: must(strdup("none")));
}

static int parse_ignore(const struct slot *slot, const char *text)
{
	return rules_add_for(slot->field, text, RULE_FOR_LEAKS);
}

static int parse_release(const struct slot *slot, const char *text)
{
	return rules_add_for(slot->field, text, RULE_FOR_PROCESSES);
}

static void print_rules(const struct slot *slot, struct settings *out)
{
	vec_foreach(rule, &((struct rules *)slot->field)->list)
		emit(slot, out, must(strdup(rule_text(*rule))));
}

static void release_rules(void *field)
{
	rules_free(field);
}

const struct value_type duration_value = { .parse = parse_duration_value, .print = print_duration };
const struct value_type size_value = { .parse = parse_size_value, .print = print_number };
const struct value_type count_value = { .parse = parse_count_value, .print = print_number };
const struct value_type id_value = { .parse = parse_count_value };
const struct value_type capacity_value = { .parse = parse_capacity, .print = print_number };
const struct value_type scale_value = { .parse = parse_scale, .print = print_scale };
const struct value_type signal_value = { .parse = parse_signal, .print = print_signal };
const struct value_type choice_value = { .parse = parse_choice, .print = print_choice };
const struct value_type flag_value = { parse_flag, print_flag, .optional = true };
const struct value_type leaks_value = { parse_leaks, print_leaks, .optional = true };
const struct value_type text_value = { parse_text, print_text, .release = cleanup_pointer };
const struct value_type texts_value = { parse_texts, print_texts, release_texts, .repeats = true };
const struct value_type ignore_value = { parse_ignore, print_rules, release_rules,
					 .repeats = true };
const struct value_type release_value = { parse_release, print_rules, release_rules,
					  .repeats = true };

#include "judge/rules.h"

#include <ctype.h>
#include <malloc.h>
#include <search.h>
#include <stddef.h>
#include <string.h>

#include "base/error.h"
#include "base/glob.h"
#include "symbols/stack.h"

#define SEPARATORS " \t,"
#define KEY_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define RULE_FOR_BOTH (RULE_FOR_LEAKS | RULE_FOR_PROCESSES)
#define BY_STACK_BYTES_MAX (1 << 20)

struct subject {
	const struct resource *resource;
	const char *args;
};

typedef bool glob_fn(const char *pattern, const char *text);

/* A key looks at the subject, at each frame of its stack, or at both. */
struct key {
	const char *name;
	unsigned subjects;
	bool caller_only; /* of the frames, it looks only at caller_in() */
	bool (*test)(const struct key *key, const char *pattern, const struct subject *subject);
	size_t member; /* of struct resource, for test_text() */
	glob_fn *glob;
	bool (*test_frame)(const char *pattern, const struct frame *frame);
};

struct condition {
	const struct key *key;
	bool negated;
	VEC(char *) patterns; /* alternatives */
};

struct rule {
	_Atomic unsigned references;
	char *text;
	VEC(struct condition) conditions;
	unsigned most; /* resources that it matches in each process; 0 for any number */
};

/* How many resources of one process a rule with `most` has matched. */
struct rule_use {
	const struct rule *rule;
	uint32_t pid, invocation;
	unsigned count;
};

/* For each condition of a list of rules, whether a frame of the stack has one of its patterns. */
struct frame_matches {
	uint64_t stack;
	bool found[];
};

static bool matches(glob_fn *glob, const char *pattern, const char *text)
{
	return text && glob(pattern, text);
}

static bool test_text(const struct key *key, const char *pattern, const struct subject *subject)
{
	return matches(key->glob, pattern,
		       *(const char *const *)((const char *)subject->resource + key->member));
}

static bool test_function(const char *pattern, const struct frame *frame)
{
	return matches(glob_function, pattern, frame->function);
}

static bool test_module(const char *pattern, const struct frame *frame)
{
	return matches(glob_file, pattern,
		       frame->kind == FRAME_SCRIPT ? frame->file : frame->module);
}

static bool test_caller(const char *pattern, const struct frame *frame)
{
	return test_function(pattern, frame) || test_module(pattern, frame);
}

static bool test_when(const struct key *, const char *pattern, const struct subject *subject)
{
	return !strcasecmp(pattern, subject->resource->at_exit ? "exit" : "running");
}

static bool test_fd(const struct key *key, const char *pattern, const struct subject *subject)
{
	char text[24];

	(void)key;
	snprintf(text, sizeof(text), "%llu", (unsigned long long)subject->resource->number);
	return subject->resource->kind == RESOURCE_FD && glob_text(pattern, text);
}

static bool test_cloexec(const struct key *key, const char *pattern, const struct subject *subject)
{
	(void)key;
	return resource_classes[subject->resource->kind].fields & HAS_CLOEXEC &&
	       !strcasecmp(pattern, subject->resource->cloexec ? "yes" : "no");
}

static bool test_shared(const struct key *, const char *pattern, const struct subject *subject)
{
	return !strcasecmp(pattern, subject->resource->shared ? "yes" : "no");
}

static bool test_runtime(const struct key *key, const char *pattern, const struct subject *subject)
{
	(void)key;
	return subject->resource->in_go && glob_text(pattern, "go");
}

static bool test_kind(const struct key *key, const char *pattern, const struct subject *subject)
{
	const struct resource_class *class = &resource_classes[subject->resource->kind];
	const char *type = subject->resource->type;

	(void)key;
	return !strcasecmp(pattern, class->singular) || !strcasecmp(pattern, class->plural) ||
	       (type && (!strcasecmp(pattern, type) || glob_text(pattern, type)));
}

/* A path may also be a socket's description, whose first word is its protocol. */
static bool glob_target(const char *pattern, const char *path)
{
	size_t length = strlen(pattern);

	return glob_text(pattern, path) || glob_file(pattern, path) ||
	       (*path != '/' && !strncmp(pattern, path, length) && path[length] == ' ');
}

static bool test_args(const struct key *key, const char *pattern, const struct subject *subject)
{
	auto_free char *anywhere = format_string("*%s*", pattern);

	(void)key;
	return subject->args &&
	       (strstr(subject->args, pattern) || glob_text(anywhere, subject->args));
}

/* What follows -c is a shell's script: the shell that starts a daemon is not that daemon. */
static bool names_an_argument(const char *pattern, const char *args)
{
	auto_free char *line = must(strdup(args));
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
	const struct resource *resource = subject->resource;

	return test_kind(key, pattern, subject) || matches(glob_target, pattern, resource->path) ||
	       matches(glob_file, pattern, resource->exe) ||
	       matches(glob_comm, pattern, resource->comm) ||
	       matches(names_an_argument, pattern, subject->args);
}

#define TEXT(name, compare) \
	.test = test_text, .member = offsetof(struct resource, name), .glob = (compare)

static const struct key bare_word = { "", RULE_FOR_BOTH, .test = test_anything,
				      .test_frame = test_function };

static const struct key keys[] = {
	{ "kind", RULE_FOR_LEAKS, .test = test_kind },
	{ "path", RULE_FOR_LEAKS, TEXT(path, glob_target) },
	{ "fd", RULE_FOR_LEAKS, .test = test_fd },
	{ "cloexec", RULE_FOR_LEAKS, .test = test_cloexec },
	{ "shared", RULE_FOR_LEAKS, .test = test_shared },
	{ "exe", RULE_FOR_BOTH, TEXT(exe, glob_file) },
	{ "name", RULE_FOR_BOTH, TEXT(comm, glob_comm) },
	{ "comm", RULE_FOR_BOTH, TEXT(comm, glob_comm) },
	{ "parent", RULE_FOR_LEAKS, TEXT(parent_exe, glob_file) },
	{ "script", RULE_FOR_LEAKS, TEXT(script, glob_file) },
	{ "stack", RULE_FOR_LEAKS, .test_frame = test_function },
	{ "function", RULE_FOR_LEAKS, .test_frame = test_function },
	{ "module", RULE_FOR_LEAKS, .test_frame = test_module },
	{ "caller", RULE_FOR_LEAKS, .test_frame = test_caller, .caller_only = true },
	{ "when", RULE_FOR_LEAKS, .test = test_when },
	{ "most", .subjects = RULE_FOR_LEAKS },
	{ "runtime", RULE_FOR_LEAKS, .test = test_runtime },
	{ "args", RULE_FOR_PROCESSES, .test = test_args },
};

static const struct key *find_key(const char *name, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (strlen(keys[i].name) == length && !strncasecmp(keys[i].name, name, length))
			return &keys[i];
	return nullptr;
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

	condition->key = length ? find_key(at, letters) : &bare_word;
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

static void forget_stacks(struct rules *rules)
{
	tdestroy(take(rules->by_stack), free);
	rules->by_stack_bytes = 0;
}

static void append(struct rules *rules, struct rule *rule)
{
	*vec_push(&rules->list) = rule; // NOLINT(bugprone-sizeof-expression)
	rules->conditions += rule->conditions.count;
	forget_stacks(rules);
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
	forget_stacks(rules);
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

/* The innermost frame of a script or, in a stack that has none, outside the C library. */
static const struct frame *caller_in(const struct stack *stack)
{
	vec_foreach(frame, &stack->frames)
		if (frame->kind == FRAME_SCRIPT)
			return frame;
	vec_foreach(frame, &stack->frames)
		if (!test_module("libc.so*", frame) && !test_module("ld-musl-*", frame))
			return frame;
	return nullptr;
}

static bool any_frame_matches(const struct condition *condition, const struct stack *stack)
{
	const struct key *key = condition->key;
	const struct frame *caller = key->caller_only ? caller_in(stack) : nullptr;

	vec_foreach(pattern, &condition->patterns)
		vec_foreach(frame, &stack->frames)
			if ((!key->caller_only || frame == caller) &&
			    key->test_frame(*pattern, frame))
				return true;
	return false;
}

static int by_stack(const void *a, const void *b)
{
	return ORDER(((const struct frame_matches *)a)->stack,
		     ((const struct frame_matches *)b)->stack);
}

/* Many resources share a stack, and matching its frames costs more than all the rest. */
static const bool *match_frames(struct rules *rules, const struct stack *stack)
{
	struct frame_matches **known = tfind(&stack->id, &rules->by_stack, by_stack);
	size_t size = sizeof(**known) + rules->conditions;

	if (known)
		return (*known)->found;
	if (rules->by_stack_bytes > BY_STACK_BYTES_MAX)
		forget_stacks(rules);

	struct frame_matches *entry = must(malloc(size));
	bool *found = entry->found;

	entry->stack = stack->id;
	vec_foreach(rule, &rules->list)
		vec_foreach(condition, &(*rule)->conditions)
			*found++ =
				condition->key->test_frame && any_frame_matches(condition, stack);
	must(tsearch(entry, &rules->by_stack, by_stack));
	rules->by_stack_bytes += size;
	return entry->found;
}

static bool subject_matches(const struct condition *condition, const struct subject *subject)
{
	vec_foreach(pattern, &condition->patterns)
		if (condition->key->test && condition->key->test(condition->key, *pattern, subject))
			return true;
	return false;
}

/* `in_frames` is the rule's part of a frame_matches, or nullptr if there are no frames to look at.
 */
static bool rule_holds(const struct rule *rule, const struct subject *subject,
		       const bool *in_frames)
{
	for (size_t i = 0; i < rule->conditions.count; i++) {
		const struct condition *condition = &rule->conditions.items[i];
		bool found = (in_frames && in_frames[i]) || subject_matches(condition, subject);
		bool unknown = !in_frames && subject->resource->stack && condition->key->test_frame;

		if (found == condition->negated || (!found && unknown))
			return false;
	}
	return true;
}

static int by_rule_and_process(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct rule_use, count));
}

/* Counts a resource for which the rule holds. Returns whether that is within its `most`. */
static bool use_rule(struct rules *rules, const struct rule *rule, const struct resource *resource)
{
	if (!rule->most)
		return true;

	auto_free struct rule_use *fresh = must(malloc(sizeof(*fresh)));

	*fresh = (struct rule_use){ rule, resource->pid, resource->invocation, 0 };

	struct rule_use *use =
		*(struct rule_use **)must(tsearch(fresh, &rules->uses, by_rule_and_process));

	if (use == fresh)
		fresh = nullptr;
	return use->count++ < rule->most;
}

const char *rules_match(struct rules *rules, const struct resource *resource)
{
	const struct stack *stack = resource->stack;
	const bool *in_frames = stack && stack->named ? match_frames(rules, stack) : nullptr;

	vec_foreach(rule, &rules->list) {
		/* A rule before it may yet match the frames, and leave this one's count alone. */
		bool too_soon = (*rule)->most && stack && !in_frames;

		if (!too_soon &&
		    rule_holds(*rule, &(struct subject){ resource, nullptr }, in_frames) &&
		    use_rule(rules, *rule, resource))
			return (*rule)->text;
		if (in_frames)
			in_frames += (*rule)->conditions.count;
	}
	return nullptr;
}

void rules_count_old(struct rules *rules, const struct resource *resource)
{
	vec_foreach(rule, &rules->list)
		if ((*rule)->most &&
		    rule_holds(*rule, &(struct subject){ resource, nullptr }, nullptr))
			use_rule(rules, *rule, resource);
}

const char *rules_match_process(const struct rules *rules, const char *comm, const char *exe,
				const char *args)
{
	const struct resource process = { RESOURCE_PROC, .comm = comm, .exe = exe };

	vec_foreach(rule, &rules->list)
		if (rule_holds(*rule, &(struct subject){ &process, args }, nullptr))
			return (*rule)->text;
	return nullptr;
}

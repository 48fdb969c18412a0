/* What each key of a rule looks at, and which rule of a list matches. */
#include <search.h>
#include <stddef.h>
#include <string.h>

#include "base/error.h"
#include "base/glob.h"
#include "judge/rule_parts.h"

#define BY_STACK_BYTES_MAX (1 << 20)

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

const struct key rule_bare_word = { "", RULE_FOR_BOTH, .test = test_anything,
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

const struct key *rule_key_find(const char *name, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (strlen(keys[i].name) == length && !strncasecmp(keys[i].name, name, length))
			return &keys[i];
	return nullptr;
}

void rules_forget_stacks(struct rules *rules)
{
	tdestroy(take(rules->by_stack), free);
	rules->by_stack_bytes = 0;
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
		rules_forget_stacks(rules);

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

#include "judge/leak_key.h"

#include <ctype.h>
#include <fnmatch.h>
#include <search.h>
#include <string.h>

#include "base/glob.h"
#include "symbols/owner.h"

#define FIELD_BYTES_MAX 200
/* In a program's name, a shorter word with a digit is someone's choice, as in test12.js. */
#define HASH_LENGTH_LEAST 8

#define INTERPRETERS \
	"@(node?(js)|java|?(ba|da|a|k|mk|z)sh|@(python|pypy|perl|ruby|php|lua)*([-0-9.dt]))"
#define SYSTEM_FILES "?(/usr)/@(lib*([0-9])|libexec|?(s)bin)/*"
#define TEMPORARY_FILES "@(?(/var)/tmp|/dev/shm)/*"

/* What a stack says of its leak. Many leaks in a row have the same stack. */
struct stack_origin {
	struct stack *stack;
	bool of_interpreter;
	char *origin, *caller; /* or nullptr */
	char lines[48];
};

static bool is_like(const char *pattern, const char *text)
{
	return text && !fnmatch(pattern, text, FNM_EXTMATCH);
}

/* One field of a key: with none of the file's own marks, and single spaces. Takes the text. */
static char *as_field(char *text)
{
	char *out = text;

	for (const char *in = text; *in && (in - text < FIELD_BYTES_MAX || (*in & 0xc0) == 0x80);
	     in++) {
		bool no_break = !strncmp(in, "\u00a0", 2);

		in += no_break;
		if (!no_break && *in != ' ')
			*out++ = strchr("|#", *in) ? '_' : *in;
		else if (out > text && out[-1] != ' ')
			*out++ = ' ';
	}
	*(out - (out > text && out[-1] == ' ')) = '\0';
	return text;
}

static bool is_generated(const char *word, size_t length, bool temporary)
{
	for (size_t i = 0; i < length; i++)
		if (isdigit((unsigned char)word[i]) ||
		    (temporary && isupper((unsigned char)word[i])))
			return true;
	return temporary && length > 3 && !strncmp(word, "tmp", 3);
}

/* A pattern with one `*` from the first word to the last that may differ in the next run. */
static char *without_generated(const char *name, size_t least, bool temporary)
{
	const char *from = nullptr, *to = nullptr;

	for (const char *word = name; *word;) {
		size_t length = 0;

		while (isalnum((unsigned char)word[length]) || word[length] == '_')
			length++;
		if (length >= least && is_generated(word, length, temporary)) {
			from = from ?: word;
			to = word + length;
		}
		word += length ?: 1;
	}

	char *pattern =
		from ? format_string("%.*s*%s", (int)(from - name), name, to) : must(strdup(name));

	for (char *at = pattern; (at = strpbrk(at, "[\\")); at++)
		*at = '?';
	return as_field(pattern);
}

static char *file_name(const char *path)
{
	const char *name = basename(path), *deleted = strstr(name, " (deleted)");

	return must(strndup(name, deleted ? (size_t)(deleted - name) : strlen(name)));
}

/* "python" for /usr/bin/python3.11, and "tests-*" for what cargo builds. */
static char *program_name(const char *path)
{
	auto_free char *name = file_name(path ?: "");

	if (is_like(INTERPRETERS, name))
		name[strcspn(name, "0123456789")] = '\0';

	auto_free char *kept = without_generated(name, HASH_LENGTH_LEAST, false);

	return *kept ? take(kept) : must(strdup("unknown"));
}

static char *command_name(const char *program, const char *script)
{
	auto_free char *name = program_name(program);
	auto_free char *file = without_generated(basename(script ?: ""), HASH_LENGTH_LEAST, false);

	return as_field(format_string("%s %s", name, file));
}

static char *file_pattern(const char *path)
{
	auto_free char *name = file_name(path);

	return without_generated(name, 1, is_like(TEMPORARY_FILES, path));
}

/* Addresses and ports change from run to run. */
static char *socket_name(const char *description)
{
	int protocol = (int)strcspn(description, " :");
	auto_free char *file = is_like("unix ?*", description)
				       ? file_pattern(description + protocol + 1)
				       : nullptr;

	return format_string("%.*s %s", protocol, description,
			     file				  ? file
			     : strstr(description, "(listening)") ? "listening"
								  : "");
}

/* What tells a leak from the others of its program when its stack does not. */
static char *leak_name(const struct resource *leak)
{
	const char *path = leak->path ?: "", *type = leak->type ?: "";

	if (leak->kind == RESOURCE_THREAD)
		return without_generated(leak->comm ?: "", 1, false);
	if (leak->kind == RESOURCE_PROC)
		return command_name(leak->exe ?: leak->comm, leak->script);
	if (!strcmp(type, "socket"))
		return socket_name(path);
	/* A folder may be the checkout itself, and a pipe's name is its inode. */
	return *path == '/' && strcmp(type, "directory") ? file_pattern(path) : must(strdup(""));
}

/* Closures are numbered in the order of the source, and Rust's hash follows the build. */
static char *function_name(const char *function)
{
	char *name = function_stem(function);

	for (char *at = name; *at; at++)
		if (strchr(".:", *at) &&
		    is_like("@(.@(func|gowrap|deferwrap)[0-9]*|::{?({)closure*|::h+([0-9a-f]))",
			    at) &&
		    (strncmp(at, "::h", 3) || strlen(at) == 19)) {
			*at = '\0';
			break;
		}
	return as_field(name);
}

static char *frame_name(const struct frame *frame)
{
	auto_free char *function = function_name(frame->function);
	auto_free char *file = as_field(file_name(frame->line && frame->file ? frame->file : ""));

	return as_field(
		format_string(*file ? "%s (%s)" : "%s%s", *function ? function : "?", file));
}

/* The machine's own libraries have debug information on one runner and none on the next. */
static bool is_project_code(const struct frame *frame, bool needs_line, bool with_packages)
{
	if (!frame->function || !*frame->function || (needs_line && !frame->line) ||
	    frame_in_libc(frame) || !strcmp(frame->function, "_start") ||
	    (frame->kind != FRAME_SCRIPT && is_like(SYSTEM_FILES, frame->module)))
		return false;

	enum owner owner = frame_owner(frame);

	return owner == OWNER_USER || (with_packages && owner == OWNER_PACKAGE);
}

static bool has_script(const struct stack *stack)
{
	if (stack)
		vec_foreach(frame, &stack->frames)
			if (frame->kind == FRAME_SCRIPT)
				return true;
	return false;
}

static void find_origin(struct stack_origin *found, bool needs_line)
{
	uint64_t first = 0;

	vec_foreach(frame, &found->stack->frames) {
		if (!is_project_code(frame, needs_line, !found->origin))
			continue;

		auto_free char *name = frame_name(frame);
		uint64_t place = frame->line ?: frame->offset;

		if (!found->origin) {
			found->origin = take(name);
			first = place;
			snprintf(found->lines, sizeof(found->lines), "%lu", first);
		} else if (strcmp(name, found->origin)) {
			found->caller = take(name);
			snprintf(found->lines, sizeof(found->lines), "%lu %lu", first, place);
			return;
		}
	}
}

static void forget_origin(struct stack_origin *origin)
{
	stack_put(origin->stack);
	free(origin->origin);
	free(origin->caller);
}

/* An interpreter's own functions are the same for every line of its scripts. */
static const struct stack_origin *origin_of(struct leak_groups *groups, struct stack *stack,
					    const char *program)
{
	struct stack_origin *last = groups->last = groups->last ?: must(calloc(1, sizeof(*last)));
	bool of_interpreter = is_like(INTERPRETERS, program);

	if (last->stack == stack && last->of_interpreter == of_interpreter)
		return last;
	forget_origin(last);
	*last = (struct stack_origin){ .stack = stack_hold(stack),
				       .of_interpreter = of_interpreter };
	if (stack && (!of_interpreter || has_script(stack)))
		find_origin(last, true);
	if (stack && !of_interpreter && !last->origin)
		find_origin(last, false);
	return last;
}

static const char *kind_name(const struct resource *leak)
{
	if (leak->kind == RESOURCE_PROC)
		return "process";

	const struct resource_class *class = &resource_classes[leak->kind];

	/* `bursar known` has only what a report says, and that gives a thread no type. */
	return class->type_key && leak->type && *leak->type ? leak->type : class->singular;
}

struct index_entry {
	size_t group;
	char *text;
};

static int by_text(const void *a, const void *b)
{
	return strcmp(((const struct index_entry *)a)->text, ((const struct index_entry *)b)->text);
}

static void free_index_entry(void *entry)
{
	free(((struct index_entry *)entry)->text);
	free(entry);
}

/* Takes the text. Says whether it was new, and otherwise sets `group` to what it had. */
static bool index_add(struct leak_groups *groups, char *text, size_t *group)
{
	struct index_entry *entry = must(malloc(sizeof(*entry)));

	*entry = (struct index_entry){ *group, text };

	struct index_entry **found = must(tsearch(entry, &groups->tree, by_text));
	bool is_new = *found == entry;

	*group = (*found)->group;
	if (!is_new)
		free_index_entry(entry);
	return is_new;
}

static char *key_of(const struct resource *leak, const char *program,
		    const struct stack_origin *origin)
{
	auto_free char *kind = as_field(must(strdup(kind_name(leak))));

	for (char *at = kind; *at; at++)
		*at = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '_';
	if (origin->origin)
		return format_string("%s" KEY_SEPARATOR "%s" KEY_SEPARATOR "%s%s%s", program, kind,
				     origin->origin, origin->caller ? KEY_SEPARATOR : "",
				     origin->caller ?: "");

	/* A test runner's workers are started in other ways than the runner. */
	bool by_script = leak->kind != RESOURCE_PROC && !has_script(leak->stack);
	auto_free char *command = command_name(program, by_script ? leak->script : nullptr);
	auto_free char *name = as_field(leak_name(leak));

	return format_string("%s" KEY_SEPARATOR "%s%s%s", command, kind, *name ? " " : "", name);
}

void leak_groups_add(struct leak_groups *groups, struct resource *leak)
{
	bool is_left = resource_classes[leak->kind].left_by_parent;
	auto_free char *program = program_name(is_left ? leak->parent_exe : leak->exe);
	const struct stack_origin *origin = origin_of(groups, leak->stack, program);
	auto_free char *key = key_of(leak, program, origin);
	uint32_t holder = groups->by_holder && !is_left ? leak->pid : 0;
	size_t index = groups->list.count;

	if (index_add(groups, format_string("%u %s", holder, key), &index)) {
		size_t caller = origin->caller ? strlen(KEY_SEPARATOR) + strlen(origin->caller) : 0;
		size_t origin_length = origin->origin ? strlen(key) - caller : 0;

		*vec_push(&groups->list) = (struct leak_group){ .key = take(key),
								.origin_length = origin_length,
								.holder = holder };
	}

	struct leak_group *group = &groups->list.items[index];

	*vec_push(&group->members) = leak;
	group->count += !origin->origin ||
			index_add(groups, format_string("@%zu %s", index, origin->lines), &index);
}

void leak_groups_free(struct leak_groups *groups)
{
	vec_foreach(group, &groups->list) {
		free(group->key);
		vec_free(&group->members);
	}
	vec_free(&groups->list);
	tdestroy(take(groups->tree), free_index_entry);
	if (groups->last)
		forget_origin(groups->last);
	free(take(groups->last));
}

char *gauge_key(const char *span, const char *gauge)
{
	auto_free char *place = as_field(must(strdup(span ?: "check")));
	auto_free char *what = as_field(format_string("gauge %s", gauge));

	return format_string("%s" KEY_SEPARATOR "%s", *place ? place : "unknown", what);
}

#include "view/frames.h"

#include <fnmatch.h>

#include "view/fields.h"
#include "view/figures.h"
#include "view/phrases.h"

/* The code under test may be installed as a package, so its innermost frames are kept. */
#define PACKAGE_FRAMES_KEPT 3
/* Of a stack that has none of the user's code. */
#define FOREIGN_FRAMES_KEPT 5

#define JDK_PACKAGES "java. javax. jdk. sun. com.sun."
#define CREATED_BY "created by "

enum owner {
	OWNER_USER,
	OWNER_PACKAGE,
	OWNER_FRAMEWORK,
	OWNER_STANDARD_LIBRARY,
	OWNER_INTERPRETER,
};

/* The first row that matches decides. `functions` is a list of prefixes. */
static const struct {
	enum owner owner;
	const char *file, *functions;
} owners[] = {
	{ OWNER_FRAMEWORK, "*/_pytest/*", nullptr },
	{ OWNER_FRAMEWORK, "*/pluggy/*", nullptr },
	{ OWNER_FRAMEWORK, "*/unittest/case.py", nullptr },
	{ OWNER_FRAMEWORK, "*/unittest/suite.py", nullptr },
	{ OWNER_FRAMEWORK, "*/unittest/runner.py", nullptr },
	{ OWNER_FRAMEWORK, "*/unittest/main.py", nullptr },
	{ OWNER_FRAMEWORK, "*.java",
	  "org.junit. junit. org.testng. org.apache.maven. org.gradle." },
	{ OWNER_FRAMEWORK, "*.go", "testing." },
	{ OWNER_FRAMEWORK, "node:internal/test_runner/*", nullptr },
	{ OWNER_FRAMEWORK, "*/gtest.cc", nullptr },
	{ OWNER_FRAMEWORK, "*/library/test/src/*", nullptr },
	{ OWNER_PACKAGE, "*/site-packages/*", nullptr },
	{ OWNER_PACKAGE, "*/dist-packages/*", nullptr },
	{ OWNER_PACKAGE, "*/node_modules/*", nullptr },
	{ OWNER_PACKAGE, "*/pkg/mod/*", nullptr },
	{ OWNER_PACKAGE, "*/.cargo/registry/*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*/lib/python3*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*/lib64/python3*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "<frozen *", nullptr },
	{ OWNER_STANDARD_LIBRARY, "node:*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "/rustc/*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*/library/alloc/src/*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*/library/core/src/*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*/library/std/src/*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*/include/c++/*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*/libstdc++-v3/*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*.java", JDK_PACKAGES },
	{ OWNER_STANDARD_LIBRARY, "", JDK_PACKAGES },
	{ OWNER_STANDARD_LIBRARY, "*.go",
	  "runtime. internal/ sync. syscall. os. os/ io. bufio. bytes. time. context. reflect. "
	  "net. net/ crypto/ database/sql." },
};

static bool has_prefix_in(const char *text, const char *prefixes)
{
	for (size_t length; (length = strcspn(prefixes, " "));
	     prefixes += length + (prefixes[length] == ' '))
		if (!strncmp(text, prefixes, length))
			return true;
	return false;
}

/* A goroutine's last frame is where it was started. */
static bool is_creator(const json_t *frame)
{
	return !strncmp(text_or(frame, "function", ""), CREATED_BY, strlen(CREATED_BY));
}

static enum owner owner_of(const json_t *frame)
{
	const char *file = text_or(frame, "file", ""), *function = text_or(frame, "function", "");

	if (text_is(frame, "kind", "interpreter"))
		return OWNER_INTERPRETER;
	if (is_creator(frame))
		function += strlen(CREATED_BY);
	for (size_t i = 0; i < ARRAY_SIZE(owners); i++)
		if ((!owners[i].functions || has_prefix_in(function, owners[i].functions)) &&
		    !fnmatch(owners[i].file, file, 0))
			return owners[i].owner;
	return OWNER_USER;
}

static bool is_in_libc(const json_t *frame)
{
	return has_prefix_in(basename(text_or(frame, "module", "")),
			     "libc. libc- libpthread ld-linux ld-musl [vdso]");
}

bool frame_is_users(const json_t *frame)
{
	return number(frame, "line") > 0 && !is_in_libc(frame) && owner_of(frame) == OWNER_USER;
}

const json_t *users_frame(const json_t *stack)
{
	const json_t *frame;
	size_t i;

	json_array_foreach(stack, i, frame)
		if (frame_is_users(frame))
			return frame;
	return nullptr;
}

const json_t *test_frame(const json_t *stack)
{
	const json_t *frame, *users = nullptr, *called = nullptr;
	size_t i;

	json_array_foreach(stack, i, frame) {
		if (frame_is_users(frame))
			users = frame;
		else if (owner_of(frame) == OWNER_FRAMEWORK)
			called = users;
	}
	return called;
}

size_t script_depth(const json_t *stack)
{
	size_t depth = json_array_size(stack);

	while (depth && !(text_is(json_array_get(stack, depth - 1), "kind", "script") &&
			  text_or(json_array_get(stack, depth - 1), "file", nullptr)))
		depth--;
	return depth;
}

bool is_in_extension(const json_t *stack)
{
	for (size_t i = 0, depth = script_depth(stack); i < depth; i++)
		if (text_is(json_array_get(stack, i), "kind", "native") &&
		    !is_in_libc(json_array_get(stack, i)))
			return true;
	return false;
}

char *phrase_frame(const json_t *frame)
{
	auto_free char *function = phrase_clipped(text_or(frame, "function", ""));
	const char *file = text_or(frame, "file", nullptr),
		   *module = text_or(frame, "module", nullptr);
	auto_free char *place = nullptr;

	if (file && number(frame, "line") > 0)
		place = format_string("%s:%.0f", file, number(frame, "line"));
	else if (module)
		place = format_string("%s+0x%llx", basename(module),
				      (unsigned long long)number(frame, "offset"));
	else if (file)
		place = format_string("%s", file);
	if (*function && place)
		return format_string("%s (%s)", function, place);
	return place ? take(place)
		     : format_string("%s", *function ? function : "code in no file (a JIT's)");
}

/* Where every process, thread or goroutine begins. */
static bool is_start_up(const json_t *frame)
{
	static const char *const of_libc[] = { "__libc_start_call_main", "__libc_start_main",
					       "start_thread" };

	for (size_t i = 0; i < ARRAY_SIZE(of_libc); i++)
		if (text_is(frame, "function", of_libc[i]))
			return !strncmp(basename(text_or(frame, "module", "")), "libc.", 5);
	return text_is(frame, "function", "runtime.main") ||
	       text_is(frame, "function", "runtime.goexit");
}

static size_t depth_after_start_up(const json_t *stack)
{
	const json_t *frame;
	size_t i, scripts = script_depth(stack);

	json_array_foreach(stack, i, frame) {
		if (i && is_start_up(frame))
			return i;
		if (i >= scripts && text_is(frame, "function", "main"))
			return i + 1;
	}
	return json_array_size(stack);
}

/* Marks the user's frames, the call that the innermost one made, and a package's last few. */
static void choose_frames(const json_t *stack, size_t depth, bool *kept)
{
	const json_t *test = test_frame(stack);
	size_t scripts = script_depth(stack), packages = 0, foreign = 0;
	bool has_users = false, reached_users = false, *callee = nullptr;

	depth = scripts && scripts < depth ? scripts : depth;
	for (size_t i = 0; i < depth; i++)
		has_users |= !scripts || frame_is_users(json_array_get(stack, i));
	for (size_t i = 0; i < depth; i++) {
		const json_t *frame = json_array_get(stack, i);
		enum owner owner = owner_of(frame);

		if (owner == OWNER_INTERPRETER || (scripts && is_in_libc(frame)))
			continue;
		kept[i] = owner == OWNER_USER || (!has_users && foreign++ < FOREIGN_FRAMES_KEPT) ||
			  (owner == OWNER_PACKAGE && !reached_users &&
			   packages++ < PACKAGE_FRAMES_KEPT);
		if (!reached_users && frame_is_users(frame)) {
			reached_users = true;
			if (callee)
				*callee = true;
		}
		callee = &kept[i];
		if (frame == test)
			break;
	}
}

static void add_count(struct stack_lines *lines, size_t count, const char *noun)
{
	vec_push(&lines->list)->text = format_string("... %s", say_many((double)count, noun).text);
}

struct stack_lines stack_lines_of(const json_t *stack, size_t most)
{
	size_t depth = depth_after_start_up(stack), shown = 0, between = 0, untold = depth;
	auto_free bool *kept = must(calloc(depth + 1, sizeof(*kept)));
	struct stack_lines lines = {};

	choose_frames(stack, depth, kept);
	if (!memchr(kept, true, depth))
		memset(kept, true, depth < FOREIGN_FRAMES_KEPT ? depth : FOREIGN_FRAMES_KEPT);
	for (size_t i = 0; i < depth && shown < most; i++) {
		const json_t *frame = json_array_get(stack, i);

		if (!kept[i]) {
			between += shown && owner_of(frame) != OWNER_INTERPRETER;
			continue;
		}

		auto_free char *text = phrase_frame(frame);

		/* Otherwise the one frame would seem to have called the other. */
		if (between)
			add_count(&lines, between, "library frame");
		*vec_push(&lines.list) =
			(struct stack_line){ format_string("%s%s", is_creator(frame) ? "" : "at ",
							   text),
					     frame_is_users(frame) };
		untold -= between + 1;
		between = 0;
		shown++;
	}
	if (untold && shown)
		add_count(&lines, untold, shown < most ? "runtime or library frame" : "more frame");
	return lines;
}

void stack_lines_free(struct stack_lines *lines)
{
	vec_foreach(line, &lines->list)
		free(line->text);
	vec_free(&lines->list);
}

#include "view/frames.h"

#include "symbols/owner.h"
#include "view/fields.h"
#include "view/figures.h"
#include "view/phrases.h"

/* The code under test may be installed as a package, so its innermost frames are kept. */
#define PACKAGE_FRAMES_KEPT 3
/* Of a stack that has none of the user's code. */
#define FOREIGN_FRAMES_KEPT 5

#define CREATED_BY "created by "

/* A goroutine's last frame is where it was started. */
static bool is_creator(const json_t *frame)
{
	return !strncmp(text_or(frame, "function", ""), CREATED_BY, strlen(CREATED_BY));
}

struct frame frame_from(const json_t *json)
{
	return (struct frame){
		.function = (char *)text_or(json, "function", nullptr),
		.file = (char *)text_or(json, "file", nullptr),
		.module = (char *)text_or(json, "module", nullptr),
		.offset = (uint64_t)number(json, "offset"),
		.line = (uint32_t)(uint64_t)number(json, "line"),
		.kind = text_is(json, "kind", "interpreter") ? FRAME_INTERPRETER
			: text_is(json, "kind", "script")    ? FRAME_SCRIPT
							     : FRAME_NATIVE,
	};
}

static enum owner owner_of(const json_t *json)
{
	struct frame frame = frame_from(json);

	if (is_creator(json))
		frame.function += strlen(CREATED_BY);
	return frame_owner(&frame);
}

static bool is_in_libc(const json_t *json)
{
	return frame_in_libc(&(struct frame){ .module = (char *)text_or(json, "module", "") });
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

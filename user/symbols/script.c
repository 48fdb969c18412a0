#include "symbols/script.h"

#include <sys/param.h>

#include "base/text.h"

static const struct unwound_frame no_frame = { .module = NO_MODULE };

static const struct python_build *build_of(const struct script_source *source, uint32_t module)
{
	struct image *image =
		module == NO_MODULE ? nullptr : source->find_image(source->context, module);

	return image && image_python(image)->is_interpreter ? image_python(image) : nullptr;
}

/* The unwinder may have stopped before it reached the interpreter, so all modules are asked. */
static const struct python_build *find_interpreter(const struct script_source *source,
						   const struct unwound_frame *frames, size_t count)
{
	const struct request *request = source->request;
	const struct python_build *build = nullptr;

	for (size_t i = 0; i < count && !build; i++)
		build = build_of(source, frames[i].module);
	for (uint32_t i = 0; i < request->stack.module_count && request->python.count && !build;
	     i++)
		build = build_of(source, i);
	return build;
}

static bool runs_bytecode(const struct unwound_frame *frames, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!frames[i].site)
			continue;
		vec_foreach(place, &frames[i].site->places)
			if (place->function && strstr(place->function, "PyEval_Eval"))
				return true;
	}
	return false;
}

static void put_unread(const struct script_source *source, const struct python_build *build)
{
	auto_free char *words = format_string("(%s: frames %s)", build->name,
					      build->supported ? "not read" : "not supported");

	source->put(source->context, &no_frame, &(struct place){ .function = words }, FRAME_SCRIPT);
}

/* Puts those from *next on that run in a native frame less than `end` bytes up the stack. */
static void put_script_frames(const struct script_source *source, uint32_t *next, uint32_t count,
			      uint64_t end)
{
	const struct python_stack *python = &source->request->python;

	for (; *next < count; ++*next) {
		const struct python_frame *frame = &python->frames[*next], *anchored = frame;

		while (!anchored->anchor && anchored + 1 < python->frames + count)
			anchored++;

		uint32_t height = anchored->anchor - (uint32_t)source->request->stack.sp;

		if (height >= end)
			return;

		const struct python_code *code = source->find_code(source->context, *next);
		struct place place = code ? python_place(code, python->minor, frame->instruction)
					  : (struct place){};

		source->put(source->context, &no_frame, &place, FRAME_SCRIPT);
		free(place.function);
		free(place.file);
	}
}

/* An inlined call is a frame of its own. Returns how many more may be put. */
static size_t put_native(const struct script_source *source, const struct unwound_frame *frame,
			 enum frame_kind kind, size_t room)
{
	size_t places = frame->site ? frame->site->places.count : 0;

	for (size_t i = 0; i < MAX(places, 1) && room; i++, room--)
		source->put(source->context, frame,
			    places ? &frame->site->places.items[i] : &(struct place){}, kind);
	return room;
}

void script_merge(const struct script_source *source, const struct unwound_frame *frames,
		  size_t count)
{
	const struct python_stack *python = &source->request->python;
	const struct python_build *build = find_interpreter(source, frames, count);
	bool trusted = build && build->supported && build->minor == python->minor;
	uint32_t scripted = trusted ? MIN(python->count, PYTHON_FRAMES) : 0, next = 0;
	bool unread = build && !scripted && runs_bytecode(frames, count);
	size_t room = MAX_FRAMES;

	for (size_t i = 0; i < count && room; i++) {
		bool interprets = build && build_of(source, frames[i].module);

		if (i + 1 < count)
			put_script_frames(source, &next, scripted,
					  frames[i + 1].sp - source->request->stack.sp);
		/* Script frames are missing here, so what follows would seem to have called. */
		if (scripted && next == scripted && !python->complete)
			return;
		if (unread && interprets) {
			put_unread(source, build);
			unread = false;
		}
		room = put_native(source, &frames[i],
				  scripted && interprets ? FRAME_INTERPRETER : FRAME_NATIVE, room);
	}
	put_script_frames(source, &next, scripted, UINT64_MAX);
}

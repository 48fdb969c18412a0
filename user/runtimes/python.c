#include "runtimes/python.h"

#include "runtimes/python_objects.h"
#include "symbols/python.h"

typedef const struct target *python_source;
#define PYTHON_STEP static

static bool python_read(python_source target, void *to, uint32_t size, uint64_t address)
{
	return target_read(target, address, to, size);
}

#include "bpf/python_walk.h"

#define STATES_MAX 4096
#define INTERPRETER_WORDS 1024
#define STATE_NEXT 8
#define STATE_INTERPRETER 16
#define MODULE_DICT 16
#define GLIBC_TID 0x2d0 /* from the thread pointer */

struct interpreter {
	struct python_heap heap;
	const struct python_layout *layout;
	uint64_t first_state;
	uint64_t active; /* threading._active: Thread objects by their ident */
};

/* From 3.13 _PyRuntime begins with a table of offsets, in which this one's place is the same. */
static uint64_t main_interpreter(const struct target *target, uint32_t minor)
{
	uint64_t runtime = target_symbol(target, "_PyRuntime");
	uint64_t head = minor == 10 ? 32 : minor <= 12 ? 40 : target_word(target, runtime + 40);

	return runtime ? target_word(target, runtime + head + 8) : 0;
}

/* Fields of PyInterpreterState move even between patch releases, so they are known by content. */
static void find_fields(struct interpreter *found, uint64_t interpreter)
{
	const struct python_heap *heap = &found->heap;
	const struct target *target = heap->target;

	for (int i = 0; i < INTERPRETER_WORDS && !(found->first_state && found->active); i++) {
		uint64_t word = target_word(target, interpreter + 8ULL * i);

		if (!word)
			continue;
		if (!found->first_state && !target_word(target, word) &&
		    target_word(target, word + STATE_INTERPRETER) == interpreter)
			found->first_state = word;

		uint64_t threading = found->active ? 0 : python_item(heap, word, "threading", 0);

		if (threading)
			found->active = python_item(
				heap, target_word(target, threading + MODULE_DICT), "_active", 0);
	}
}

static void read_frames(const struct target *target, const struct python_layout *layout,
			uint64_t state, place_list *places)
{
	static struct python_code code;
	struct python_walk walk = { .layout = *layout };
	struct python_frame frame;
	int found = PYTHON_FOUND;

	python_begin(target, &walk, state);
	for (int left = PYTHON_DEEPEST; left && walk.frame && found != PYTHON_BROKEN; left--) {
		found = python_step(target, &walk, &frame);
		if (found != PYTHON_FOUND)
			continue;
		python_copy_code(target, &walk, &code);
		*vec_push(places) = python_place(&code, layout->minor, frame.instruction);
		if (places->count == PYTHON_FRAMES)
			return;
	}
}

static bool is_in(const struct place *place, const char *function, const char *file)
{
	return place->function && place->file && !strcmp(place->function, function) &&
	       strstr(place->file, file);
}

static enum thread_role role_of(const place_list *places)
{
	if (places->count && is_in(places->items, "_worker", "/concurrent/futures/thread.py"))
		return ROLE_IDLE;
	vec_foreach(place, places)
		if (is_in(place, "pytest_runtest_protocol", "/_pytest/") ||
		    is_in(place, "run", "/unittest/case.py"))
			return ROLE_TEST;
	return ROLE_PROGRAM;
}

static void put_state(struct target *target, const struct interpreter *interpreter, uint64_t state)
{
	const struct python_heap *heap = &interpreter->heap;
	uint64_t ident = target_word(target, state + interpreter->layout->thread_id);
	const struct target_thread *thread =
		target_thread(target, target_number(target, ident + GLIBC_TID, sizeof(uint32_t)));

	/* From 3.11 the kernel's id follows, but some releases leave it stale after a fork. */
	if (!thread && heap->minor > 10)
		thread = target_thread(
			target, target_word(target, state + interpreter->layout->thread_id + 8));
	if (!thread)
		return;

	uint64_t object = python_item(heap, interpreter->active, nullptr, ident);
	uint64_t text = object ? python_attribute(heap, object, "_name") : 0;
	auto_free char *name = text ? python_str(heap, text) : nullptr;
	place_list places = {};

	if (!thread->moving)
		read_frames(target, interpreter->layout, state, &places);
	put_thread(target, thread->tid, 1, role_of(&places), name,
		   thread->moving ? "running" : nullptr);
	vec_foreach(place, &places) {
		put_frame(target, place->function, place->file, place->line);
		free(place->function);
		free(place->file);
	}
	vec_free(&places);
}

bool read_python(struct target *target)
{
	struct python_build build = {};

	for (size_t i = 0; i < DUMP_MODULES && !build.is_interpreter; i++)
		if (target->modules[i].elf)
			build = python_build_of(target->modules[i].elf);
	if (!build.is_interpreter)
		return false;
	put_runtime(target, build.name);
	if (!build.supported) {
		put_note(target, "This Python is not supported, so its frames are native.");
		return true;
	}

	const struct python_layout *layout = &python_layouts[build.minor - python_layouts->minor];
	struct interpreter interpreter = {
		.heap = { target, build.minor, layout->ascii_size, layout->compact_size,
			  target_symbol(target, "PyDict_Type") },
		.layout = layout,
	};

	find_fields(&interpreter, main_interpreter(target, build.minor));
	if (!interpreter.first_state)
		put_note(target, "Python's list of threads was not found.");

	/* The list has the newest first. */
	uint64_t states[STATES_MAX];
	size_t count = 0;

	for (uint64_t state = interpreter.first_state; state && count < STATES_MAX;
	     state = target_word(target, state + STATE_NEXT))
		states[count++] = state;
	while (count)
		put_state(target, &interpreter, states[--count]);
	return true;
}

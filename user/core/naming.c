#include "core/naming.h"

#include <pthread.h>
#include <search.h>
#include <string.h>

#include "core/core.h"

#define STACKS_MAX 8192 /* past this the cache starts again */
#define INSPECTED_FILES 1024

/* One user's helper may be compromised, so no answer of its is shown to another. */
struct cache_key {
	uint64_t id, user;
};

struct cached_stack {
	struct cache_key key;
	struct stack *stack;
};

struct inspection {
	uid_t user;
	VEC(struct mapped_file *) files;
	struct instrumentation found;
	const char *path;
	inspected_fn *done;
	void *context;
};

struct naming_work {
	uid_t user;
	struct stack *stack;
	struct raw_stack raw;
	struct mapped_file *files[STACK_MODULES];
	struct python_frames python;
	struct known_code *codes[PYTHON_FRAMES];
};

/* What a worker keeps for as long as its thread lasts. */
struct worker_state {
	uid_t user;
	struct symbols *symbols;
	const struct naming_work *current;
	struct inspected {
		uint64_t file;
		struct instrumentation found;
	} inspected[INSPECTED_FILES]; /* a direct-mapped cache */
};

static pthread_key_t state_key;

static int find_file(void *context, uint64_t id, const char **path)
{
	const struct naming_work *current = ((struct worker_state *)context)->current;

	*path = nullptr;
	for (size_t i = 0; i < STACK_MODULES; i++) {
		if (current->files[i] && current->raw.modules[i].file == id) {
			*path = current->files[i]->path;
			return mapped_file_fd(current->files[i]);
		}
	}
	return -1;
}

static void free_state(void *state)
{
	if (state)
		symbols_free(((struct worker_state *)state)->symbols);
	free(state);
}

static void make_key(void)
{
	pthread_key_create(&state_key, free_state);
}

/* A thread serves several users only if no other could be started, and then changes helpers. */
static struct worker_state *state_for(uid_t user)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_key);

	struct worker_state *state = pthread_getspecific(state_key);

	if (!state || state->user != user) {
		free_state(state);
		state = must(calloc(1, sizeof(*state)));
		state->user = user;
		state->symbols = symbols_new(find_file, state);
		pthread_setspecific(state_key, state);
	}
	return state;
}

static int by_key(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct cache_key));
}

static void name_stack(void *context)
{
	struct naming_work *work = context;
	struct worker_state *state = state_for(work->user);

	state->current = work;
	symbols_stack(state->symbols, &work->raw, &work->python, work->stack);
	work->stack->named = true;
}

static void free_naming_work(void *context)
{
	auto_free struct naming_work *work = context;

	for (size_t i = 0; i < STACK_MODULES; i++)
		mapped_file_put(work->files[i]);
	for (size_t i = 0; i < PYTHON_FRAMES; i++)
		python_code_put(work->codes[i]);
	stack_put(work->stack);
}

static void free_cached_stack(void *cached)
{
	stack_put(((struct cached_stack *)cached)->stack);
	free(cached);
}

static void free_stacks(void *tree)
{
	tdestroy(tree, free_cached_stack);
}

static void add_python(struct naming_work *work, struct engine *engine,
		       const struct python_stack *python)
{
	work->python.raw = *python;
	for (size_t i = 0; i < python->count && i < PYTHON_FRAMES; i++) {
		struct known_code *code = catalog_python_code(engine, python->frames[i].code);

		work->codes[i] = code;
		if (code)
			work->python.codes[i] = (struct iovec){ code->bytes, code->size };
	}
}

struct stack *core_stack(struct core *core, uid_t user, uint64_t id)
{
	struct naming *naming = &core->naming;
	struct cache_key key = { id, user };
	struct cached_stack **known = tfind(&key, &naming->stacks, by_key);
	const struct stack_event *whole = known ? nullptr : catalog_stack(core->engine, id);
	const struct stack_event *native =
		whole && whole->native ? catalog_stack(core->engine, whole->native) : whole;

	if (!native)
		return known ? stack_hold((*known)->stack) : nullptr;
	if (naming->stack_count++ == STACKS_MAX) {
		work_start(WORK_REPORT, user, free_stacks, nullptr, take(naming->stacks));
		naming->stack_count = 1;
	}

	const struct raw_stack *raw = &native->raw;
	struct cached_stack *cached = must(malloc(sizeof(*cached)));
	struct naming_work *work = must(malloc(sizeof(*work)));

	*cached = (struct cached_stack){ key, stack_new(id) };
	must(tsearch(cached, &naming->stacks, by_key));
	*work = (struct naming_work){ .user = user,
				      .stack = stack_hold(cached->stack),
				      .raw = *raw };
	for (size_t i = 0; i < raw->module_count && i < STACK_MODULES; i++)
		work->files[i] = catalog_file(core->engine, raw->modules[i].file);
	if (whole->native)
		add_python(work, core->engine, &whole->python);
	work_start(WORK_REPORT, user, name_stack, free_naming_work, work);
	return stack_hold(cached->stack);
}

void naming_free(struct naming *naming)
{
	free_stacks(naming->stacks);
}

static void inspect(void *context)
{
	struct inspection *inspection = context;
	struct worker_state *state = state_for(inspection->user);

	vec_foreach(at, &inspection->files) {
		struct mapped_file *file = *at;
		struct inspected *entry = &state->inspected[file->id % INSPECTED_FILES];
		int fd = mapped_file_fd(file);

		if (fd >= 0 && entry->file != file->id)
			*entry = (struct inspected){ file->id,
						     symbols_instrumentation(state->symbols, fd) };
		if (entry->file == file->id && entry->found.scale > inspection->found.scale) {
			inspection->found = entry->found;
			inspection->path = file->path;
		}
	}
}

static void on_inspected(void *context)
{
	auto_free struct inspection *inspection = context;

	if (inspection->done)
		inspection->done(inspection->context, inspection->found, inspection->path);
	vec_foreach(file, &inspection->files)
		mapped_file_put(*file);
	vec_free(&inspection->files);
}

struct inspection *core_inspect(struct core *core, uid_t user, const uint64_t *files, size_t count,
				inspected_fn *done, void *context)
{
	struct inspection *inspection = must(malloc(sizeof(*inspection)));

	*inspection =
		(struct inspection){ user, .found.scale = 1, .done = done, .context = context };
	for (size_t i = 0; i < count; i++) {
		struct mapped_file *file = catalog_file(core->engine, files[i]);

		if (file)
			*vec_push(&inspection->files) = file;
	}
	work_start(WORK_INSPECT, user, inspect, on_inspected, inspection);
	return inspection;
}

void inspection_cancel(struct inspection *inspection)
{
	if (inspection)
		inspection->done = nullptr;
}

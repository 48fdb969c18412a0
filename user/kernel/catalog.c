#include "kernel/catalog.h"

#include <search.h>
#include <string.h>

#include "kernel/internal.h"
#include "kernel/members.h"

/* Past these the less recently used half goes. An open file keeps a deleted executable readable. */
#define NAMES_MAX 2048
#define STACKS_MAX 8192

struct name {
	uint64_t id;
	uint64_t used;
	char *path;
	struct mapped_file *file; /* nullptr for a cgroup */
};

struct known_stack {
	uint64_t id;
	struct stack_event event;
};

struct catalog {
	struct engine *engine;
	void *names, *stacks; /* trees by id, with which both kinds of entry begin */
	VEC(struct name *) by_use;
	struct python_codes python_codes;
	size_t stack_count;
	uint64_t uses;
};

static int by_id(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

static void *find(void *const *tree, uint64_t id)
{
	void **found = tfind(&id, tree, by_id);

	return found ? *found : nullptr;
}

char *names_join(const char *bytes, size_t length, bool cut)
{
	char *path = must(malloc(length + sizeof(".../"))), *out = cut ? stpcpy(path, "...") : path;

	for (const char *end = bytes + length; end > bytes;) {
		const char *before = memrchr(bytes, '\0', end - 1 - bytes);
		const char *start = before ? before + 1 : bytes;

		*out++ = '/';
		out = mempcpy(out, start, end - 1 - start);
		end = start;
	}
	stpcpy(out, out == path ? "/" : "");
	return path;
}

static void name_free(void *pointer)
{
	struct name *name = pointer;

	mapped_file_put(name->file);
	free(name->path);
	free(name);
}

static struct name *name_add(struct catalog *catalog, uint64_t id, char *path)
{
	struct name *name = must(malloc(sizeof(*name)));

	*name = (struct name){ id, ++catalog->uses, path, nullptr };
	must(tsearch(name, &catalog->names, by_id));
	*vec_push(&catalog->by_use) = name;
	return name;
}

static struct name *name_use(struct catalog *catalog, uint64_t id)
{
	struct name *name = find(&catalog->names, id);

	if (name)
		name->used = ++catalog->uses;
	return name;
}

static void learn_file(struct catalog *catalog, const struct file_event *event)
{
	const struct names *names = &event->names;
	struct name *name =
		name_use(catalog, event->id)
			?: name_add(catalog, event->id,
				    names_join(names->bytes, event->path_length, names->cut));

	if (name->file && name->file->fd >= 0)
		return;

	struct proc proc = proc_by_pid(catalog->engine, (pid_t)event->pid);

	mapped_file_put(name->file);
	name->file =
		mapped_file_new(event, proc.serial ? proc.uid : ANY_OWNER, must(strdup(name->path)),
				names_join(names->bytes + event->path_length,
					   names->length - event->path_length, false));
}

static struct known_stack *stack_add(struct catalog *catalog, const struct stack_event *event)
{
	struct known_stack *stack = must(malloc(sizeof(*stack)));

	*stack = (struct known_stack){ event->id, *event };
	must(tsearch(stack, &catalog->stacks, by_id));
	catalog->stack_count++;
	return stack;
}

bool catalog_learn(struct catalog *catalog, const struct event_head *event)
{
	const struct cgroup_event *cgroup = (const void *)event;
	const struct stack_event *stack = (const void *)event;

	switch (event->type) {
	case EVENT_FILE:
		learn_file(catalog, (const void *)event);
		return true;
	case EVENT_CGROUP:
		if (!name_use(catalog, cgroup->id))
			name_add(catalog, cgroup->id,
				 names_join(cgroup->names.bytes, cgroup->names.length,
					    cgroup->names.cut));
		return true;
	case EVENT_STACK:
		if (!find(&catalog->stacks, stack->id))
			stack_add(catalog, stack);
		return true;
	case EVENT_PYTHON_CODE:
		python_codes_learn(&catalog->python_codes, (const void *)event);
		return true;
	default:
		return false;
	}
}

const char *catalog_file_path(struct engine *engine, uint64_t id)
{
	const struct name *name = name_use(engine->catalog, id);

	return name ? name->path : nullptr;
}

const char *catalog_cgroup(struct engine *engine, uint64_t id)
{
	return catalog_file_path(engine, id);
}

struct mapped_file *catalog_file(struct engine *engine, uint64_t id)
{
	const struct name *name = name_use(engine->catalog, id);

	if (!name || !name->file)
		return nullptr;
	name->file->references++;
	return name->file;
}

struct known_code *catalog_python_code(struct engine *engine, uint64_t id)
{
	return python_code_get(&engine->catalog->python_codes, id);
}

const struct stack_event *catalog_stack(struct engine *engine, uint64_t id)
{
	struct known_stack *stack = find(&engine->catalog->stacks, id);
	struct stored_stack stored;
	const struct bpf_map *map =
		id & STACK_OF_PYTHON ? engine->bpf->maps.python_stacks : engine->bpf->maps.stacks;

	if (id && !stack && !bpf_map_lookup_elem(bpf_map__fd(map), &id, &stored))
		stack = stack_add(engine->catalog, &stored.event);
	return stack ? &stack->event : nullptr;
}

static void forget_stacks(struct catalog *catalog)
{
	tdestroy(take(catalog->stacks), free);
	catalog->stack_count = 0;
}

static int latest_first(const void *a, const void *b)
{
	return by_id(&(*(struct name *const *)b)->used, &(*(struct name *const *)a)->used);
}

/* What live processes run is still needed, however long ago they started. */
static void forget_names(struct catalog *catalog)
{
	struct engine *engine = catalog->engine;

	for (uint32_t i = pool_used(engine, POOL_PROCS); i > 0; i--)
		if (engine->procs[i].leader)
			name_use(catalog, engine->procs[i].exe);
	qsort(catalog->by_use.items, catalog->by_use.count, sizeof(struct name *), latest_first);
	while (catalog->by_use.count > NAMES_MAX / 2) {
		struct name *name = catalog->by_use.items[--catalog->by_use.count];

		bpf_map_delete_elem(bpf_map__fd(engine->bpf->maps.announced), &name->id);
		tdelete(name, &catalog->names, by_id);
		name_free(name);
	}
}

void catalog_trim(struct catalog *catalog)
{
	if (catalog->stack_count > STACKS_MAX)
		forget_stacks(catalog);
	if (catalog->by_use.count > NAMES_MAX)
		forget_names(catalog);
	python_codes_trim(&catalog->python_codes,
			  bpf_map__fd(catalog->engine->bpf->maps.python_stacks),
			  bpf_map__fd(catalog->engine->bpf->maps.announced_code));
}

struct catalog *catalog_new(struct engine *engine)
{
	struct catalog *catalog = must(calloc(1, sizeof(*catalog)));

	catalog->engine = engine;
	return catalog;
}

void catalog_free(struct catalog *catalog)
{
	forget_stacks(catalog);
	tdestroy(catalog->names, name_free);
	vec_free(&catalog->by_use);
	python_codes_free(&catalog->python_codes);
	free(catalog);
}

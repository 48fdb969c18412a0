#include "soak/allocators.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/process.h"
#include "base/procfs.h"
#include "leaks/mappings.h"
#include "symbols/symbols.h"

struct candidate {
	struct proc_stat stat;
	int64_t anonymous_kib;
};

/* A file with code that one process has mapped. */
struct module {
	struct mapping_id id;
	int fd; /* -1 unless it has an allocator */
	struct allocator allocator;
};

struct modules {
	VEC(struct module) list;
};

static bool has_module(const struct modules *modules, struct mapping_id id)
{
	vec_foreach(module, &modules->list)
		if (module->id.inode == id.inode && module->id.device == id.device)
			return true;
	return false;
}

/* This finds a file that was replaced, or is in a container. Like a uprobe, it needs root. */
static int open_mapped(int dir, const struct mapping *mapping)
{
	uint64_t start = mapping->id.base + mapping->offset;
	auto_free char *name =
		format_string("map_files/%" PRIx64 "-%" PRIx64, start, start + mapping->bytes);

	return openat(dir, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static int read_modules(struct allocators *allocators, struct symbols *symbols, int dir,
			struct modules *modules)
{
	auto_mappings struct mappings mappings = {};

	/* A process that has gone has none. */
	mappings_read(&mappings, dir, false);
	vec_foreach(mapping, &mappings.list) {
		if (!mapping->executable || mapping->shared || !mapping->id.inode ||
		    has_module(modules, mapping->id))
			continue;

		auto_close int fd = open_mapped(dir, mapping);

		if (fd < 0 && (errno == EPERM || errno == EACCES))
			return fail(EPERM, "no permission to open %s", mapping->path);

		struct module *module = vec_push(&modules->list);

		*module = (struct module){ mapping->id, -1, symbols_allocator(symbols, fd) };
		allocators->has_python |= strstr(basename(mapping->path), "python") != nullptr;
		if (module->allocator.functions[0].entry)
			module->fd = *vec_push(&allocators->files) = take_fd(&fd);
	}
	return 0;
}

/* Each probe takes the kernel long to remove, so a function that nothing can call gets none. */
static bool may_be_called(const struct modules *modules, const struct module *owner,
			  unsigned function)
{
	/* The executable is mapped first, and has no need to name what it defines. */
	if (allocator_is_basic(function) || owner == modules->list.items ||
	    !(owner->allocator.named & 1U << function))
		return true;
	vec_foreach(module, &modules->list)
		if (module != owner && module->allocator.named & 1U << function)
			return true;
	return false;
}

/* Two names may stand for one function, and two functions may share their last instruction. */
static void add_probe(struct heap_probes *probes, struct heap_probe probe)
{
	vec_foreach(known, &probes->list)
		if (known->file == probe.file && known->offset == probe.offset &&
		    known->place == probe.place)
			return;
	if (probe.offset)
		*vec_push(&probes->list) = probe;
}

static void add_function(struct heap_probes *probes, pid_t pid, const struct module *module,
			 unsigned index)
{
	const struct allocator_function *function = &module->allocator.functions[index];
	struct heap_probe probe = { pid, module->fd, function->entry, PROBE_ENTRY,
				    allocator_call(index) };

	if (probe.call == HEAP_NO_CALL)
		return;
	add_probe(probes, probe);
	probe.place = PROBE_RETURN;
	if (probe.call != HEAP_FREE && probe.call != HEAP_NEW)
		add_probe(probes, probe);
	probe.place = PROBE_INSTRUCTION;
	for (size_t i = 0; i < ALLOCATOR_RETURNS; i++) {
		probe.offset = function->returns[i];
		add_probe(probes, probe);
	}
}

static int add_process(struct allocators *allocators, struct symbols *symbols,
		       const struct proc_stat *process)
{
	auto_close int dir = proc_stat_open(process);
	pid_t pid = proc_own_id(process->id);
	struct modules modules = {};
	int error = dir < 0 || !pid ? 0 : read_modules(allocators, symbols, dir, &modules);

	vec_foreach(module, &modules.list)
		for (unsigned i = 0; module->fd >= 0 && i < ALLOCATOR_FUNCTIONS; i++)
			if (may_be_called(&modules, module, i))
				add_function(&allocators->probes, pid, module, i);
	vec_free(&modules.list);
	return error;
}

static struct candidate candidate_of(const struct proc_stat *process)
{
	auto_close int dir = proc_stat_open(process);
	auto_free char *status = dir < 0 ? nullptr : procfs_read(dir, "status", nullptr);

	return (struct candidate){ *process, procfs_field(status, "RssAnon:") };
}

static int largest_first(const void *a, const void *b)
{
	return ORDER(((const struct candidate *)b)->anonymous_kib,
		     ((const struct candidate *)a)->anonymous_kib);
}

int allocators_find(struct allocators *allocators, int dir, bool with_descendants)
{
	auto_proc_list struct proc_list tree = {};
	VEC(struct candidate) candidates = {};
	struct proc_stat root;
	int error = 0;

	if (!proc_stat_at(dir, ".", &root))
		return fail(ESRCH, "the worker has ended");
	if (with_descendants)
		tree = proc_descendants(root.id, nullptr);
	*vec_push(&tree.list) = root;
	vec_foreach(process, &tree.list)
		*vec_push(&candidates) = candidate_of(process);
	vec_sort(&candidates, largest_first);
	allocators->processes = candidates.count;

	struct symbols *symbols = symbols_new(nullptr, nullptr);

	for (size_t i = 0; !error && i < candidates.count && i < HEAP_PROCS; i++)
		error = add_process(allocators, symbols, &candidates.items[i].stat);
	symbols_free(symbols);
	vec_free(&candidates);
	return error;
}

void allocators_free(struct allocators *allocators)
{
	vec_foreach(fd, &allocators->files)
		close(*fd);
	vec_free(&allocators->files);
	vec_free(&allocators->probes.list);
}

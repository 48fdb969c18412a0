#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "kernel/internal.h"
#include "kernel/invocations.h"

#define MIB (1024 * 1024)
#define FD_NOTES_PER_THREAD 8
#define SHM_NOTES 65536
#define SHM_NOTES_FOR_SPANS 1024 /* of a run that does not look for these itself */
#define SPARE_SCRATCHES 8

/* Whether a budget that user space enforces is set, and is at most `ns`. */
static bool has_time_limit(const struct options *options, uint64_t ns)
{
	static const enum budget budgets[] = { BUDGET_BLOCKED, BUDGET_STALL, BUDGET_WALL,
					       BUDGET_DEADLINE };

	for (size_t i = 0; i < ARRAY_SIZE(budgets); i++)
		if (options->limit[budgets[i]] && options->limit[budgets[i]] <= ns)
			return true;
	return false;
}

bool engine_takes_evidence(const struct options *options)
{
	return has_time_limit(options, UINT64_MAX);
}

struct engine_setup engine_setup_for(const struct options *options)
{
	return (struct engine_setup){
		.fd_source = options->fd_source,
		.capacity = options->capacity,
		.cpu_only = options->cpu_only,
		.takes_evidence = engine_takes_evidence(options),
		.evidence_can_wait = !has_time_limit(options, 2 * SECOND),
		.leaks = options->leaks,
		.limits_writes = options->limit[BUDGET_WRITE],
		.limits_memory = options->limit[BUDGET_RSS],
		.shm = options->leaks & LEAK_SHM,
		.mappings_at_exit = options->leaks & LEAK_MAPS,
		.cgroups = options->cgroup || options->also_cgroups.list.count,
	};
}

static void size_maps(struct engine *engine)
{
	struct bursar_bpf *bpf = engine->bpf;
	struct load_settings *settings = (struct load_settings *)&bpf->rodata->settings;
	uint32_t capacity = engine->setup.capacity, cpus = libbpf_num_possible_cpus();

	settings->cpus = sysconf(_SC_NPROCESSORS_ONLN);
	settings->ring_bytes = engine->setup.leaks ? 8 * MIB : MIB;
	settings->scratches = 2 * cpus + SPARE_SCRATCHES;
	/* Sending a process's leaks takes long enough for many to be preempted at it. */
	if (engine->setup.leaks && engine->traits.preempts_tracepoints)
		settings->scratches += settings->cpus * SPARE_SCRATCHES;
	settings->exit_has_memory = engine->traits.exit_has_memory;
	settings->has_backups = engine->traits.needs_backups;
	settings->skips_fd_events =
		engine->setup.fd_source == FD_SOURCE_FENTRY || engine->traits.skips_tracepoints;
	syscall_tables_fill(settings);

	/* Slot 0 is never used. */
	bpf_map__set_max_entries(bpf->maps.accounts, engine->setup.accounts + 1);
	bpf_map__set_max_entries(bpf->maps.threads, capacity + 1);
	bpf_map__set_max_entries(bpf->maps.procs, capacity / 2 + 1);
	bpf_map__set_max_entries(bpf->maps.tables, capacity / 2 + 1);
	bpf_map__set_max_entries(bpf->maps.free_threads, capacity);
	bpf_map__set_max_entries(bpf->maps.free_procs, capacity / 2);
	bpf_map__set_max_entries(bpf->maps.free_tables, capacity / 2);
	bpf_map__set_max_entries(bpf->maps.members, capacity);
	bpf_map__set_max_entries(bpf->maps.pids, capacity / 2);
	bpf_map__set_max_entries(bpf->maps.fd_notes,
				 capacity * (engine->setup.leaks ? FD_NOTES_PER_THREAD : 2));
	bpf_map__set_max_entries(bpf->maps.spill,
				 engine->setup.leaks ? capacity * FD_NOTES_PER_THREAD : 1);
	bpf_map__set_max_entries(bpf->maps.shm_notes, engine->setup.shm || engine->setup.resident
							      ? SHM_NOTES
							      : SHM_NOTES_FOR_SPANS);
	bpf_map__set_max_entries(bpf->maps.cpus, cpus);
	bpf_map__set_max_entries(bpf->maps.fine_timers, cpus);
	bpf_map__set_max_entries(bpf->maps.scratches, settings->scratches);
	bpf_map__set_max_entries(bpf->maps.events, settings->ring_bytes);
	if (engine->setup.heap)
		heap_size_maps(engine);
}

static size_t bytes_of(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *map_in(const struct bpf_map *map)
{
	void *items = mmap(nullptr, bytes_of(map), PROT_READ | PROT_WRITE, MAP_SHARED,
			   bpf_map__fd(map), 0);

	if (items == MAP_FAILED)
		return nullptr;
	madvise(items, bytes_of(map), MADV_DONTFORK);
	return items;
}

static void map_out(void *items, const struct bpf_map *map)
{
	if (items)
		munmap(items, bytes_of(map));
}

int engine_program(struct engine *engine, const struct bpf_program *program)
{
	programs_want(engine->programs, program, 1);
	return programs_load(engine->programs)
		       ?: bpf_program__fd(programs_get(engine->programs, program));
}

/* Changes to the syscall tracepoint after an error, unless fentry was asked for by name. */
static int give_up_fentry(struct engine *engine, enum fd_source wanted, int error)
{
	if (wanted == FD_SOURCE_FENTRY)
		return fail(-error, "%s; use --fd-source syscall", failure());
	engine->fentry_refusal = must(strdup(failure()));
	engine->setup.fd_source = FD_SOURCE_SYSCALL;
	return 0;
}

/* The kernel's BTF is freed before the load, for which libbpf reads copies of its own. */
static int open_object(struct engine *engine, enum fd_source wanted)
{
	struct btf *kernel = btf__parse_raw(BTF_PATH);

	if (!kernel)
		return fail_errno("libbpf cannot read " BTF_PATH);

	int error = engine->setup.fd_source == FD_SOURCE_FENTRY ? probe_fentry(kernel) : 0;

	if (error)
		error = give_up_fentry(engine, wanted, error);
	engine->traits = probe_traits(kernel);
	error = error ?: programs_open(engine->programs, kernel, &engine->bpf);
	btf__free(kernel);
	return error;
}

static int load(struct engine *engine, enum fd_source wanted)
{
	struct bursar_bpf *bpf = engine->bpf;

	size_maps(engine);

	int error = programs_make_maps(engine->programs);

	if (error)
		return error;
	error = hooks_load(engine);
	/* A kernel that allows fentry may have inlined or renamed one of the functions. */
	if (error && engine->setup.fd_source == FD_SOURCE_FENTRY) {
		set_failure("the programs for fentry do not load on this kernel (%s)",
			    error == -ESRCH ? "it lacks one of their functions" : strerror(-error));
		error = give_up_fentry(engine, wanted, error) ?: hooks_load(engine);
	}
	if (error)
		return error;
	engine->shared = &bpf->bss->shared;
	engine->accounts = map_in(bpf->maps.accounts);
	engine->threads = map_in(bpf->maps.threads);
	engine->procs = map_in(bpf->maps.procs);
	engine->tables = map_in(bpf->maps.tables);
	engine->ring =
		ring_buffer__new(bpf_map__fd(bpf->maps.events), events_on_record, engine, nullptr);
	if (!engine->accounts || !engine->threads || !engine->procs || !engine->tables ||
	    !engine->ring)
		return fail_errno("cannot map the BPF arrays into memory");
	return host_probe(engine) ?: hooks_hold(engine, HOOKS_ALWAYS);
}

int engine_open(struct engine **result, const struct engine_setup *setup)
{
	int error = probe_capabilities() ?: probe_btf();

	if (error)
		return error;

	struct engine *engine = must(calloc(1, sizeof(*engine)));

	engine->setup = *setup;
	engine->setup.capacity = setup->capacity ?: DEFAULT_CAPACITY;
	engine->setup.accounts = setup->accounts ?: DEFAULT_ACCOUNTS;
	engine->setup.fd_source = setup->cpu_only || setup->fd_source == FD_SOURCE_SYSCALL
					  ? FD_SOURCE_SYSCALL
					  : FD_SOURCE_FENTRY;
	engine->slots = must(calloc(engine->setup.accounts + 1, sizeof(*engine->slots)));
	engine->catalog = catalog_new(engine);
	engine->invocations = invocations_new(engine);
	probe_route_messages();
	engine->programs = programs_new();
	error = open_object(engine, setup->fd_source) ?: load(engine, setup->fd_source);
	if (error)
		engine_close(engine);
	else
		*result = engine;
	return error;
}

void engine_close(struct engine *engine)
{
	if (!engine)
		return;
	hooks_drop_all(engine);
	ring_buffer__free(engine->ring);
	catalog_free(engine->catalog);
	invocations_free(engine->invocations);
	if (engine->bpf) {
		map_out(engine->accounts, engine->bpf->maps.accounts);
		map_out(engine->threads, engine->bpf->maps.threads);
		map_out(engine->procs, engine->bpf->maps.procs);
		map_out(engine->tables, engine->bpf->maps.tables);
	}
	programs_free(engine->programs);
	free(engine->fentry_refusal);
	free(engine->slots);
	free(engine);
}

uint32_t engine_run(struct engine *engine, const struct bpf_program *program,
		    const uint64_t *arguments, size_t count)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments,
		    .ctx_size_in = count * sizeof(*arguments));

	return bpf_prog_test_run_opts(engine_program(engine, program), &run) ? 0 : run.retval;
}

uint32_t engine_request(struct engine *engine, enum operation operation, uint64_t first,
			uint64_t second)
{
	uint64_t operands[] = { operation, first, second };

	return engine_run(engine, engine->bpf->progs.run_request, operands, ARRAY_SIZE(operands));
}

int engine_iterate(struct engine *engine, struct bpf_program *program, pid_t pid,
		   struct request request)
{
	int fd = engine_program(engine, program);

	if (fd < 0)
		return fd;

	union bpf_iter_link_info only = { .task.pid = pid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &only,
		    .iter_info_len = sizeof(only));
	auto_close int link = bpf_link_create(fd, 0, BPF_TRACE_ITER, &options);
	auto_close int iterator = link < 0 ? -1 : bpf_iter_create(link);
	char nothing;

	request.time = now_ns();
	engine->shared->request = request;
	if (iterator < 0 || read(iterator, &nothing, 1) < 0)
		return fail_errno("cannot go through the tasks");
	return (int)engine->shared->request.done;
}

bool engine_sees_host(const struct engine *engine)
{
	return !engine->shared->pid_level;
}

const char *engine_fd_source(const struct engine *engine)
{
	if (engine->setup.cpu_only)
		return nullptr;
	return engine->setup.fd_source == FD_SOURCE_FENTRY ? "fentry" : "syscall";
}

const char *engine_fentry_refusal(const struct engine *engine)
{
	return engine->fentry_refusal;
}

uint64_t engine_memory(const struct engine *engine)
{
	struct bpf_map *map;
	uint64_t bytes = 0;

	bpf_object__for_each_map(map, engine->bpf->obj) {
		auto_free char *name = format_string("/proc/self/fdinfo/%d", bpf_map__fd(map));
		auto_free char *info = procfs_read(AT_FDCWD, name, nullptr);
		int64_t locked = procfs_field(info, "memlock:");

		bytes += locked > 0 ? locked : 0;
	}
	return bytes;
}

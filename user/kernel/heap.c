#include "kernel/heap.h"

#include <sys/syscall.h>

#include "base/error.h"
#include "kernel/internal.h"
#include "kernel/members.h"

int heap_attach(struct engine *engine, struct bpf_program *program, struct links *links)
{
	bool entries = program == programs_get(engine->programs, engine->bpf->progs.heap_entered);
	int error = 0;

	vec_foreach(probe, &engine->heap_probes->list) {
		LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = probe->call,
			    .retprobe = probe->place == PROBE_RETURN);
		auto_free char *path = format_string("/proc/self/fd/%d", probe->file);

		if (!error && entries == (probe->place == PROBE_ENTRY))
			error = links_add(links,
					  bpf_program__attach_uprobe_opts(program, probe->pid, path,
									  probe->offset, &options));
	}
	return error;
}

void heap_size_maps(struct engine *engine)
{
	auto maps = &engine->bpf->maps;

	bpf_map__set_max_entries(maps->heap_blocks, HEAP_BLOCKS);
	bpf_map__set_max_entries(maps->heap_mappings, HEAP_MAPPINGS);
	bpf_map__set_max_entries(maps->heap_survey, 2 * STACKS_STORED);
	bpf_map__set_max_entries(maps->heap_calls, engine->setup.capacity + 1);
}

static void add_proc(struct heap_state *state, uint32_t serial)
{
	size_t i = 0;

	while (i < HEAP_PROCS - 1 && state->procs[i] && state->procs[i] != serial)
		i++;
	state->procs[i] = serial;
}

int heap_watch(struct engine *engine, const struct heap_probes *probes)
{
	struct heap_state *state = &engine->bpf->bss->heap;

	*state =
		(struct heap_state){ .mmap = SYS_mmap, .munmap = SYS_munmap, .mremap = SYS_mremap };
	vec_foreach(probe, &probes->list)
		add_proc(state, proc_by_pid(engine, probe->pid).serial);
	engine->heap_probes = probes;

	int error = hooks_hold(engine, HOOKS_HEAP);

	engine->heap_probes = nullptr;
	/* Only now, or an allocation could be seen without its return, or without its free. */
	state->period = !error;
	return error;
}

int heap_end_period(struct engine *engine, struct heap_counts *counts, heap_sums_fn *listener,
		    void *context)
{
	struct heap_state *state = &engine->bpf->bss->heap;
	int survey = bpf_map__fd(engine->bpf->maps.heap_survey);
	VEC(uint64_t) stacks = {};
	struct heap_sums sums;

	if (!engine_run(engine, engine->bpf->progs.survey_heap, nullptr, 0))
		return fail(EIO, "the kernel did not sum up the allocations");
	state->period++;
	counts->unknown_frees = __atomic_exchange_n(&state->unknown_frees, 0, __ATOMIC_RELAXED);
	counts->lost = state->lost;
	/* The files and the Python code that the stacks point into. */
	engine_drain(engine);
	for (uint64_t stack, *last = nullptr; !bpf_map_get_next_key(survey, last, &stack);) {
		last = vec_push(&stacks);
		*last = stack;
	}
	vec_foreach(stack, &stacks)
		if (!bpf_map_lookup_and_delete_elem(survey, stack, &sums))
			listener(context, *stack, &sums);
	vec_free(&stacks);
	return 0;
}

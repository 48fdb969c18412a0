/* Which programs are loaded, and when they are attached. */
#include <string.h>

#include "base/error.h"
#include "kernel/internal.h"

static void add(struct engine *engine, enum hook_set set, struct bpf_program *program)
{
	struct bpf_program **free_place = engine->hooks[set].programs;

	while (*free_place)
		free_place++;
	*free_place = program;
	bpf_program__set_autoload(program, true);
}

static void choose_fd_hooks(struct engine *engine)
{
	struct bursar_bpf *bpf = engine->bpf;

	if (engine->setup.fd_source == FD_SOURCE_SYSCALL) {
		add(engine, HOOKS_FDS, bpf->progs.fds_at_syscall);
		return;
	}
	add(engine, HOOKS_FDS, bpf->progs.fd_installed);
	add(engine, HOOKS_FDS, bpf->progs.fd_duplicated);
	add(engine, HOOKS_FDS, bpf->progs.fd_closed);
	add(engine, HOOKS_FDS, bpf->progs.fds_unshared);
	add(engine, HOOKS_FDS, bpf->progs.memory_mapped);
}

void hooks_choose(struct engine *engine)
{
	const struct engine_setup *setup = &engine->setup;
	struct bursar_bpf *bpf = engine->bpf;
	struct bpf_program *program;

	bpf_object__for_each_program(program, bpf->obj)
		bpf_program__set_autoload(program, false);
	bpf_program__set_autoload(bpf->progs.introduce, true);
	bpf_program__set_autoload(bpf->progs.operate, true);
	bpf_program__set_autoload(bpf->progs.adopt_tasks, true);
	bpf_program__set_autoload(bpf->progs.gather_evidence, true);
	bpf_program__set_autoload(bpf->progs.adopt_command, setup->one_command);

	add(engine, HOOKS_ALWAYS, bpf->progs.task_freed);
	add(engine, HOOKS_ALWAYS, bpf->progs.task_exiting);
	add(engine, HOOKS_ALWAYS, bpf->progs.task_execed);
	add(engine, HOOKS_ALWAYS, bpf->progs.task_created);
	add(engine, HOOKS_ALWAYS, bpf->progs.cpu_switched);
	add(engine, HOOKS_ALWAYS, bpf->progs.cpu_wanted);
	add(engine, HOOKS_ALWAYS, bpf->progs.cpu_first_wanted);
	add(engine, HOOKS_ALWAYS, bpf->progs.cpu_ticked);
	if (!setup->cpu_only)
		choose_fd_hooks(engine);
	if (setup->mappings_at_exit)
		add(engine, HOOKS_EXIT_MAPPINGS, bpf->progs.mappings_at_exit);
	if (setup->cgroups)
		add(engine, HOOKS_CGROUPS, bpf->progs.cgroup_entered);
}

/* The programs that we run ourselves can wait for their first use, unless that is urgent. */
int hooks_load(struct engine *engine)
{
	const struct engine_setup *setup = &engine->setup;
	struct programs *programs = engine->programs;
	struct bursar_bpf *bpf = engine->bpf;

	for (int set = 0; set < HOOK_SET_COUNT; set++)
		for (int i = 0; i < HOOKS_PER_SET; i++)
			programs_want(programs, engine->hooks[set].programs[i]);
	programs_want(programs, bpf->progs.introduce);
	programs_want(programs,
		      setup->one_command ? bpf->progs.adopt_command : bpf->progs.adopt_tasks);
	return engine_provide(engine, 0);
}

static void detach(struct engine *engine, struct hooks *hooks)
{
	links_close(hooks->links, hooks->attached, &engine->crowded);
	hooks->attached = 0;
}

static const char *tracepoint_of(const struct bpf_program *program)
{
	static const char prefix[] = "tp_btf/";
	const char *section = bpf_program__section_name(program);

	return strncmp(section, prefix, strlen(prefix)) ? NULL : section + strlen(prefix);
}

int hooks_hold(struct engine *engine, enum hook_set set)
{
	struct hooks *hooks = &engine->hooks[set];

	if (!hooks->programs[0])
		return fail(ENOTSUP, "the programs for this were not loaded");
	while (hooks->attached < HOOKS_PER_SET && hooks->programs[hooks->attached]) {
		const struct bpf_program *program = hooks->programs[hooks->attached];
		int link = bpf_raw_tracepoint_open(NULL, programs_fd(engine->programs, program));

		if (link < 0) {
			int error = fail_errno("cannot attach to %s",
					       bpf_program__section_name(program));

			detach(engine, hooks);
			return error;
		}
		hooks->links[hooks->attached++] = (struct link){ link, tracepoint_of(program) };
	}
	hooks->users++;
	return 0;
}

void hooks_drop(struct engine *engine, enum hook_set set)
{
	if (engine->hooks[set].users && !--engine->hooks[set].users)
		detach(engine, &engine->hooks[set]);
}

void hooks_drop_all(struct engine *engine)
{
	struct link links[HOOK_SET_COUNT * HOOKS_PER_SET + 1] = { engine->usher };
	size_t count = 1;

	for (struct hooks *hooks = engine->hooks; hooks < engine->hooks + HOOK_SET_COUNT; hooks++)
		for (unsigned i = 0; i < hooks->attached; i++)
			links[count++] = hooks->links[i];
	links_close(links, count, &engine->crowded);
}

static uint64_t misses_of(const struct engine *engine, const struct bpf_program *program)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	return program && !bpf_obj_get_info_by_fd(programs_fd(engine->programs, program), &info,
						  &size)
		       ? info.recursion_misses
		       : 0;
}

/*
 * A skipped tick or task_newtask is made up for by the next hook, and the scheduler's never skip.
 */
struct misses engine_misses(const struct engine *engine)
{
	struct misses misses = {
		.tasks = misses_of(engine, engine->bpf->progs.task_exiting) +
			 misses_of(engine, engine->bpf->progs.task_execed),
	};

	for (int i = 0; i < HOOKS_PER_SET; i++)
		misses.fds += misses_of(engine, engine->hooks[HOOKS_FDS].programs[i]);
	return misses;
}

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
	/* From 6.6 close(2) skips filp_close(). Before that there is no filp_flush(), and this
	 * fails. */
	bpf_program__set_attach_target(bpf->progs.fd_closed, 0, "filp_flush");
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
	bpf_program__set_autoload(bpf->progs.gather_evidence, setup->stacks);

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

static void detach(struct hooks *hooks)
{
	for (int i = 0; i < HOOKS_PER_SET; i++)
		bpf_link__destroy(take(hooks->links[i]));
}

int hooks_hold(struct engine *engine, enum hook_set set)
{
	struct hooks *hooks = &engine->hooks[set];

	if (!hooks->programs[0])
		return fail(ENOTSUP, "the programs for this were not loaded");
	for (int i = 0; i < HOOKS_PER_SET && hooks->programs[i] && !hooks->users; i++) {
		hooks->links[i] = bpf_program__attach(hooks->programs[i]);
		if (!hooks->links[i]) {
			int error = fail_errno("cannot attach to %s",
					       bpf_program__section_name(hooks->programs[i]));

			detach(hooks);
			return error;
		}
	}
	hooks->users++;
	return 0;
}

void hooks_drop(struct engine *engine, enum hook_set set)
{
	if (engine->hooks[set].users && !--engine->hooks[set].users)
		detach(&engine->hooks[set]);
}

static uint64_t misses_of(const struct bpf_program *program)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	return program && !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size)
		       ? info.recursion_misses
		       : 0;
}

/* A skipped tick or task_newtask is made up for by the next hook, and the scheduler's never skip.
 */
struct misses engine_misses(const struct engine *engine)
{
	struct misses misses = {
		.tasks = misses_of(engine->bpf->progs.task_exiting) +
			 misses_of(engine->bpf->progs.task_execed),
	};

	for (int i = 0; i < HOOKS_PER_SET; i++)
		misses.fds += misses_of(engine->hooks[HOOKS_FDS].programs[i]);
	return misses;
}

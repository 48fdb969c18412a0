/* Which programs are loaded, and when they are attached. */
#include <string.h>

#include "base/error.h"
#include "kernel/internal.h"

#define UNDERSTUDIES 7
#define UNDERSTUDIES_FOR_LEAKS 31 /* an exit that sends them takes far longer */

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
	bpf_program__set_autoload(bpf->progs.record_pid_namespace, true);
	bpf_program__set_autoload(bpf->progs.run_request, true);
	bpf_program__set_autoload(bpf->progs.adopt_tasks, true);
	bpf_program__set_autoload(bpf->progs.gather_evidence, true);
	bpf_program__set_autoload(bpf->progs.adopt_command, setup->one_command);

	add(engine, HOOKS_ALWAYS, bpf->progs.task_freed);
	add(engine, HOOKS_ALWAYS, bpf->progs.task_exiting);
	add(engine, HOOKS_ALWAYS, bpf->progs.task_execed);
	add(engine, HOOKS_ALWAYS, bpf->progs.task_created);
	add(engine, HOOKS_ALWAYS, bpf->progs.on_switch);
	add(engine, HOOKS_ALWAYS, bpf->progs.on_wakeup);
	add(engine, HOOKS_ALWAYS, bpf->progs.on_first_wakeup);
	add(engine, HOOKS_ALWAYS, bpf->progs.on_tick);
	add(engine, HOOKS_TRANSFERS, bpf->progs.on_transfer);
	if (!setup->cpu_only)
		choose_fd_hooks(engine);
	if (setup->mappings_at_exit && !engine->traits.exit_has_memory)
		add(engine, HOOKS_EXIT_MAPPINGS, bpf->progs.mappings_at_exit);
	if (setup->cgroups)
		add(engine, HOOKS_CGROUPS, bpf->progs.cgroup_entered);
}

/*
 * While a task is preempted in one of these, such a kernel skips it for all others on that CPU. So
 * each is attached several times over, and the first that gets to run does the work. The
 * scheduler's hooks cannot be preempted, and those for fds are too busy to afford it.
 */
static int understudies_of(const struct engine *engine, const struct bpf_program *program)
{
	const struct bursar_bpf *bpf = engine->bpf;

	if (!engine->traits.skips_tracepoints)
		return 0;
	if (program == bpf->progs.task_exiting)
		return engine->setup.leaks ? UNDERSTUDIES_FOR_LEAKS : UNDERSTUDIES;
	return program == bpf->progs.task_created || program == bpf->progs.task_execed
		       ? UNDERSTUDIES
		       : 0;
}

/* The programs that we run ourselves can wait for their first use, unless that is urgent. */
int hooks_load(struct engine *engine)
{
	const struct engine_setup *setup = &engine->setup;
	struct programs *programs = engine->programs;
	struct bursar_bpf *bpf = engine->bpf;

	for (int set = 0; set < HOOK_SET_COUNT; set++) {
		for (int i = 0; i < HOOKS_PER_SET; i++) {
			const struct bpf_program *program = engine->hooks[set].programs[i];

			programs_want(programs, program);
			if (understudies_of(engine, program))
				programs_cover(programs, program);
		}
	}
	programs_want(programs, bpf->progs.record_pid_namespace);
	programs_want(programs,
		      setup->one_command ? bpf->progs.adopt_command : bpf->progs.adopt_tasks);
	return engine_provide(engine, 0);
}

static void detach(struct engine *engine, struct hooks *hooks)
{
	links_close(hooks->links.items, hooks->links.count, &engine->crowded);
	hooks->links.count = 0;
}

static const char *tracepoint_of(const struct bpf_program *program)
{
	static const char prefix[] = "tp_btf/";
	const char *section = bpf_program__section_name(program);

	return strncmp(section, prefix, strlen(prefix)) ? NULL : section + strlen(prefix);
}

static int attach(struct hooks *hooks, const struct bpf_program *program, int fd)
{
	int link = bpf_raw_tracepoint_open(NULL, fd);

	if (link < 0)
		return fail_errno("cannot attach to %s", bpf_program__section_name(program));
	*vec_push(&hooks->links) = (struct link){ link, tracepoint_of(program) };
	return 0;
}

static int attach_with_understudies(struct engine *engine, struct hooks *hooks,
				    const struct bpf_program *program)
{
	int error = attach(hooks, program, programs_fd(engine->programs, program));

	for (int i = 0; i < understudies_of(engine, program) && !error; i++) {
		auto_close int understudy = programs_load_understudy(engine->programs, program);

		error = understudy < 0 ? understudy : attach(hooks, program, understudy);
	}
	return error;
}

int hooks_hold(struct engine *engine, enum hook_set set)
{
	struct hooks *hooks = &engine->hooks[set];
	int error = hooks->programs[0] ? 0 : fail(ENOTSUP, "the programs for this were not loaded");

	for (int i = 0; i < HOOKS_PER_SET && hooks->programs[i] && !hooks->users && !error; i++)
		error = attach_with_understudies(engine, hooks, hooks->programs[i]);
	if (error)
		detach(engine, hooks);
	else
		hooks->users++;
	return error;
}

void hooks_drop(struct engine *engine, enum hook_set set)
{
	if (engine->hooks[set].users && !--engine->hooks[set].users)
		detach(engine, &engine->hooks[set]);
}

void hooks_drop_all(struct engine *engine)
{
	VEC(struct link) links = { 0 };

	*vec_push(&links) = engine->usher;
	for (struct hooks *hooks = engine->hooks; hooks < engine->hooks + HOOK_SET_COUNT; hooks++) {
		vec_foreach(link, &hooks->links)
			*vec_push(&links) = *link;
		vec_free(&hooks->links);
	}
	links_close(links.items, links.count, &engine->crowded);
	vec_free(&links);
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

uint64_t engine_skipped_fd_events(const struct engine *engine)
{
	uint64_t misses = 0;

	for (int i = 0; i < HOOKS_PER_SET; i++)
		misses += misses_of(engine, engine->hooks[HOOKS_FDS].programs[i]);
	return misses;
}

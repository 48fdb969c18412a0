/* The table of programs: which of them this host needs, and when they are loaded and attached. */
#include <fnmatch.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "kernel/internal.h"

struct hook {
	const char *programs; /* a name, or a pattern for several */
	enum hook_set set;
	unsigned size; /* roughly, in hundreds of instructions; BURSAR_DEBUG=1 prints them */
	bool (*applies)(const struct engine *engine); /* nullptr for always */
	/* nullptr if the section's name says all. A perf event or a uprobe adds a link per target.
	 */
	int (*attach)(struct engine *engine, struct bpf_program *program, struct links *links);
};

static bool uses_syscall(const struct engine *engine)
{
	return !engine->setup.cpu_only && engine->setup.fd_source == FD_SOURCE_SYSCALL;
}

static bool may_hook_syscalls(const struct engine *engine)
{
	return !engine->setup.cpu_only;
}

static bool uses_fentry(const struct engine *engine)
{
	return engine->setup.fd_source == FD_SOURCE_FENTRY;
}

static bool uses_filp_flush(const struct engine *engine)
{
	return uses_fentry(engine) && engine->traits.has_filp_flush;
}

static bool uses_filp_close(const struct engine *engine)
{
	return uses_fentry(engine) && !engine->traits.has_filp_flush;
}

static bool exit_lacks_memory(const struct engine *engine)
{
	return !engine->traits.exit_has_memory;
}

static bool has_backups(const struct engine *engine)
{
	return engine->traits.needs_backups;
}

static bool has_backups_for_leaks(const struct engine *engine)
{
	return has_backups(engine) && engine->setup.leaks;
}

/*
 * For the hooks of bpf/backups.h. Those of the scheduler cannot be preempted, and those for fds run
 * too often to afford backups.
 */
static int attach_backed_up(struct engine *engine, struct bpf_program *program, struct links *links)
{
	auto_free char *name = format_string("%s_backups", bpf_program__name(program));
	int target = BACKUP_TARGET, fd = bpf_program__fd(program);

	if (has_backups(engine) &&
	    bpf_map__update_elem(bpf_object__find_map_by_name(engine->bpf->obj, name), &target,
				 sizeof(target), &fd, sizeof(fd), BPF_ANY))
		return -errno;
	return engine->traits.forces_backups ? 0 : links_add(links, bpf_program__attach(program));
}

/* One program serves reclaim for the machine and for a cgroup, where the kernel has those. */
static int attach_reclaim(struct bpf_program *program, struct links *links, const char *edge)
{
	auto_free char *machine = format_string("mm_vmscan_direct_reclaim_%s", edge);
	auto_free char *cgroup = format_string("mm_vmscan_memcg_reclaim_%s", edge);
	int error = links_add(links, bpf_program__attach_raw_tracepoint(program, cgroup));

	if (error && error != -ENOENT)
		return error;
	return links_add(links, bpf_program__attach_raw_tracepoint(program, machine));
}

static int attach_reclaim_begins(struct engine *, struct bpf_program *program, struct links *links)
{
	return attach_reclaim(program, links, "begin");
}

static int attach_reclaim_ends(struct engine *, struct bpf_program *program, struct links *links)
{
	return attach_reclaim(program, links, "end");
}

/* Attached in this order: no task may join before its exit would be seen. */
static const struct hook table[] = {
	{ "task_freed", HOOKS_ALWAYS, .size = 6 },
	{ "task_exiting", HOOKS_ALWAYS, .size = 42, .attach = attach_backed_up },
	{ "task_exiting_backup_a?", HOOKS_ALWAYS, .size = 1, .applies = has_backups },
	{ "task_exiting_backup_[b-d]?", HOOKS_ALWAYS, .size = 1, .applies = has_backups_for_leaks },
	{ "task_execed", HOOKS_ALWAYS, .size = 33, .attach = attach_backed_up },
	{ "task_execed_backup_*", HOOKS_ALWAYS, .size = 1, .applies = has_backups },
	{ "task_created", HOOKS_ALWAYS, .size = 67, .attach = attach_backed_up },
	{ "task_created_backup_*", HOOKS_ALWAYS, .size = 1, .applies = has_backups },
	{ "signal_sent", HOOKS_ALWAYS, .size = 26 },
	{ "on_switch", HOOKS_ALWAYS, .size = 22 },
	{ "on_wakeup", HOOKS_ALWAYS, .size = 3 },
	{ "on_first_wakeup", HOOKS_ALWAYS, .size = 13 },
	{ "on_tick", HOOKS_ALWAYS, .size = 42 },
	{ "reclaim_ends", HOOKS_ALWAYS, .size = 3, .attach = attach_reclaim_ends },
	{ "reclaim_begins", HOOKS_ALWAYS, .size = 1, .attach = attach_reclaim_begins },
	{ "write_throttled", HOOKS_ALWAYS, .size = 1 },
	{ "swap_read", HOOKS_ALWAYS, .size = 1 },

	{ "fds_at_syscall", HOOKS_FDS, .size = 58, .applies = uses_syscall },
	{ "fd_installed", HOOKS_FDS, .size = 52, .applies = uses_fentry },
	{ "fd_duplicated", HOOKS_FDS, .size = 51, .applies = uses_fentry },
	{ "fd_flushed", HOOKS_FDS, .size = 17, .applies = uses_filp_flush },
	{ "fd_closed", HOOKS_FDS, .size = 17, .applies = uses_filp_close },
	{ "fds_unshared", HOOKS_FDS, .size = 17, .applies = uses_fentry },
	{ "execve*_returned", HOOKS_FDS, .size = 1, .applies = uses_fentry },
	{ "memory_mapped", HOOKS_FDS, .size = 18, .applies = uses_fentry },

	{ "mappings_at_exit", HOOKS_EXIT_MAPPINGS, .size = 12, .applies = exit_lacks_memory },
	{ "thread_killed", HOOKS_EXIT_THREADS, .size = 8 },
	{ "cgroup_entered", HOOKS_CGROUPS, .size = 36 },
	{ "on_transfer", HOOKS_TRANSFERS, .size = 5 },
	{ "file_dirtied", HOOKS_DISKS, .size = 6 },
	{ "disk_request", HOOKS_DISKS, .size = 12 },
	{ "disk_sleep", HOOKS_DISKS, .size = 10 },
	{ "kswapd_woke", HOOKS_DISKS, .size = 1 },
	{ "folio_dirtied", HOOKS_WRITES, .size = 32 },
	{ "write_ended", HOOKS_WRITES, .size = 32, .applies = may_hook_syscalls },
	{ "write_begins", HOOKS_WRITES, .size = 2, .applies = may_hook_syscalls },
	{ "memory_file_used", HOOKS_MEMORY_FILES, .size = 35, .applies = may_hook_syscalls },
	{ "shm_call_ended", HOOKS_SHM, .size = 35, .applies = may_hook_syscalls },
	{ "shm_call_begins", HOOKS_SHM, .size = 2, .applies = may_hook_syscalls },

	{ "heap_returned", HOOKS_HEAP, .size = 3, .attach = heap_attach },
	{ "heap_entered", HOOKS_HEAP, .size = 25, .attach = heap_attach },
	{ "heap_mapped", HOOKS_HEAP, .size = 27 },

	{ "record_pid_namespace", HOOKS_NONE, .size = 1 },
	{ "end_answers", HOOKS_NONE, .size = 1 },
	{ "count_thread", HOOKS_NONE, .size = 2 },
	{ "adopt_command", HOOKS_NONE, .size = 13 },
	{ "adopt_tasks", HOOKS_NONE, .size = 42 },
	{ "run_request", HOOKS_NONE, .size = 31 },
	{ "read_memory", HOOKS_NONE, .size = 4 },
	{ "survey_memory", HOOKS_NONE, .size = 8 },
	{ "read_memory_files", HOOKS_NONE, .size = 4 },
	{ "list_shm", HOOKS_NONE, .size = 7 },
	{ "gather_evidence", HOOKS_NONE, .size = 22 },
	{ "survey_heap", HOOKS_NONE, .size = 2 },
	{ "tick_remotely", HOOKS_NONE, .size = 42 },
};

static bool names(const struct hook *hook, const struct bpf_program *program)
{
	return !fnmatch(hook->programs, bpf_program__name(program), 0);
}

static void choose(struct engine *engine)
{
	struct bpf_program *program;

	for (int set = 0; set < HOOK_SET_COUNT; set++)
		engine->hooks[set].chosen.count = 0;
	for (const struct hook *hook = table; hook < table + ARRAY_SIZE(table); hook++)
		bpf_object__for_each_program(program, engine->bpf->obj)
			if (names(hook, program) && (!hook->applies || hook->applies(engine)))
				*vec_push(&engine->hooks[hook->set].chosen) =
					(struct chosen_hook){ hook, program };
}

static void want_set(struct engine *engine, enum hook_set set)
{
	vec_foreach(chosen, &engine->hooks[set].chosen)
		programs_want(engine->programs, chosen->program, chosen->hook->size);
}

void hooks_want_program(struct engine *engine, const struct bpf_program *program)
{
	vec_foreach(chosen, &engine->hooks[HOOKS_NONE].chosen)
		if (chosen->program == program)
			programs_want(engine->programs, program, chosen->hook->size);
}

bool engine_prepare_disk_hooks(struct engine *engine)
{
	if (!programs_are_loading(engine->programs)) {
		want_set(engine, HOOKS_DISKS);
		/* Paging is a likely cause, and one load costs half as much as two. */
		hooks_want_program(engine, engine->bpf->progs.survey_memory);
		programs_load_ahead(engine->programs);
	}
	return !programs_are_loading(engine->programs);
}

int hooks_load(struct engine *engine)
{
	const struct engine_setup *setup = &engine->setup;
	auto const programs = &engine->bpf->progs;

	choose(engine);
	for (int set = 0; set < HOOK_SET_COUNT; set++)
		if ((set == HOOKS_HEAP ? setup->heap : setup->resident) || set == HOOKS_ALWAYS ||
		    set == HOOKS_FDS || (set == HOOKS_EXIT_MAPPINGS && setup->mappings_at_exit) ||
		    (set == HOOKS_WRITES && setup->limits_writes) ||
		    (set == HOOKS_MEMORY_FILES && setup->limits_memory) ||
		    (set == HOOKS_SHM && setup->shm) || (set == HOOKS_CGROUPS && setup->cgroups))
			want_set(engine, set);
	hooks_want_program(engine, programs->record_pid_namespace);
	hooks_want_program(engine, programs->end_answers);
	hooks_want_program(engine, programs->count_thread);
	hooks_want_program(engine,
			   setup->one_command ? programs->adopt_command : programs->adopt_tasks);
	if (setup->heap)
		hooks_want_program(engine, programs->survey_heap);
	if (setup->limits_memory) {
		hooks_want_program(engine, programs->read_memory);
		hooks_want_program(engine, programs->read_memory_files);
	}
	if (setup->shm)
		hooks_want_program(engine, programs->list_shm);
	if (setup->cgroups)
		hooks_want_program(engine, programs->run_request);
	if (setup->takes_evidence && !setup->evidence_can_wait)
		hooks_want_program(engine, programs->gather_evidence);

	int error = programs_load(engine->programs);

	if (!error && setup->takes_evidence && setup->evidence_can_wait)
		programs_load_later(engine->programs, programs->gather_evidence);
	return error;
}

static int attach_all(struct engine *engine, struct hooks *hooks)
{
	links_wait(&hooks->links);
	vec_foreach(chosen, &hooks->chosen) {
		struct bpf_program *program = programs_get(engine->programs, chosen->program);
		int error = chosen->hook->attach
				    ? chosen->hook->attach(engine, program, &hooks->links)
				    : links_add(&hooks->links, bpf_program__attach(program));

		if (error) {
			links_close(&hooks->links);
			return fail(-error, "cannot attach to %s: %s",
				    bpf_program__section_name(program), strerror(-error));
		}
	}
	hooks->attached = true;
	return 0;
}

int hooks_hold(struct engine *engine, enum hook_set set)
{
	struct hooks *hooks = &engine->hooks[set];

	if (!hooks->chosen.count)
		return fail(ENOTSUP, "the programs for this were not loaded");
	want_set(engine, set);

	int error = hooks->attached ? 0 : programs_load(engine->programs) ?: attach_all(engine, hooks);

	hooks->users += !error;
	return error;
}

void hooks_drop(struct engine *engine, enum hook_set set)
{
	struct hooks *hooks = &engine->hooks[set];
	bool lasts = set == HOOKS_FDS || set == HOOKS_EXIT_THREADS || set == HOOKS_WRITES ||
		     set == HOOKS_MEMORY_FILES || set == HOOKS_SHM;

	/* An engine that serves one job is about to close, and would wait for the thread. */
	if (--hooks->users || (lasts && !engine->setup.resident))
		return;
	hooks->attached = false;
	links_close_in_thread(&hooks->links);
}

void hooks_drop_all(struct engine *engine)
{
	struct links all = {};
	bool has_fentry = uses_fentry(engine) && engine->hooks[HOOKS_FDS].attached;

	for (int set = 0; set < HOOK_SET_COUNT; set++) {
		links_move(&all, &engine->hooks[set].links);
		vec_free(&engine->hooks[set].chosen);
	}
	/*
	 * If a PID namespace's init exits while the child is detaching, 6.1 deadlocks: init waits
	 * for the child, and the child's RCU grace period waits for init.
	 */
	if ((has_fentry || engine->setup.detach_later) && engine_sees_host(engine))
		links_close_in_child(&all);
	else
		links_close(&all);
}

uint64_t engine_skipped_fd_events(const struct engine *engine)
{
	uint64_t misses = 0;

	vec_foreach(chosen, &engine->hooks[HOOKS_FDS].chosen) {
		int fd = bpf_program__fd(programs_get(engine->programs, chosen->program));
		struct bpf_prog_info info = {};
		uint32_t size = sizeof(info);

		if (!bpf_obj_get_info_by_fd(fd, &info, &size))
			misses += info.recursion_misses;
	}
	return misses;
}

#include "core/core.h"

#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/process.h"
#include "base/procfs.h"
#include "base/text.h"

#define URGENT_NICENESS (-10)

static void on_ring_readable(evutil_socket_t fd, short what, void *context)
{
	struct core *core = context;

	(void)fd, (void)what;

	bool done =
		engine_drain_slice(core->engine) && engine_drain_spill(core->engine, UINT64_MAX);

	/* Without a timeout it waits for the ring again. */
	event_add(core->ring_readable, done ? nullptr : &(struct timeval){});
}

static struct event_base *precise_loop(void)
{
	struct event_config *config = must(event_config_new());

	event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER |
					      EVENT_BASE_FLAG_NO_CACHE_TIME |
					      EVENT_BASE_FLAG_IGNORE_ENV);

	struct event_base *base = event_base_new_with_config(config);

	event_config_free(config);
	return base;
}

/* The catalog keeps executables open. */
static void allow_all_fds(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

int core_open(struct core **result, const struct engine_setup *setup)
{
	struct engine *engine;

	allow_all_fds();

	int error = engine_open(&engine, setup);

	if (error == -EMFILE)
		return fail(
			EMFILE,
			"too few fds to load the BPF programs; raise 'ulimit -n' to 512 or more");
	if (error)
		return error;

	struct core *core = must(calloc(1, sizeof(*core)));

	core->engine = engine;
	core->cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
	core->base = must(precise_loop());
	core->jobs = must(calloc((setup->accounts ?: DEFAULT_ACCOUNTS) + 1, sizeof(struct job *)));
	core->ring_readable =
		must(event_new(core->base, engine_fd(engine), EV_READ, on_ring_readable, core));
	event_add(core->ring_readable, nullptr);
	error = workers_open(core->base);
	if (error)
		core_close(core);
	else
		*result = core;
	return error;
}

void core_make_urgent(void)
{
	if (getpriority(PRIO_PROCESS, 0) > URGENT_NICENESS)
		setpriority(PRIO_PROCESS, 0, URGENT_NICENESS);
}

void core_close(struct core *core)
{
	if (!core)
		return;
	event_free(core->ring_readable);
	engine_close(core->engine);
	workers_close();
	naming_free(&core->naming);
	event_base_free(core->base);
	free(core->jobs);
	free(core);
}

void read_comm(char comm[COMM_SIZE], pid_t pid, pid_t tid)
{
	auto_close int dir = procfs_open(pid);
	auto_free char *folder = format_string(tid ? "task/%d" : ".", tid);
	struct proc_stat stat;

	if (proc_stat_at(dir, folder, &stat))
		snprintf(comm, COMM_SIZE, "%.*s", COMM_SIZE - 1, stat.comm);
}

struct task_name proc_name(const struct proc *proc)
{
	struct task_name name = { .pid = proc->pid };

	memcpy(name.comm, proc->comm, COMM_SIZE);
	if (!(proc->flags & PROC_ENDED))
		read_comm(name.comm, (pid_t)proc->pid, 0);
	return name;
}

void copy_script(char to[SCRIPT_SIZE], struct engine *engine, uint32_t invocation)
{
	const char *script = invocation_script(engine, invocation) ?: "";
	size_t length = strlen(script);

	if (length < SCRIPT_SIZE)
		memcpy(to, script, length + 1);
	else
		snprintf(to, SCRIPT_SIZE, "...%s", script + length - (SCRIPT_SIZE - sizeof("...")));
}

struct task_name member_name(struct engine *engine, const struct proc *proc)
{
	struct task_name name = proc_name(proc);

	copy_script(name.script, engine, proc->invocation);
	return name;
}

void timer_set_at(struct event *timer, uint64_t at)
{
	uint64_t now = now_ns();
	struct timeval delay = to_timeval(at > now ? at - now : 0);

	evtimer_add(timer, &delay);
}

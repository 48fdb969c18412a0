#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#include "base/call.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "base/units.h"
#include "cli/commands.h"
#include "config/flags.h"
#include "cli/remote.h"
#include "kernel/engine.h"
#include "kernel/probe.h"

static void say(const char *mark, const char *topic, const char *text)
{
	printf("%-5s %-13s %s\n", mark, topic, text);
}

static bool required(const char *topic, int error, const char *good)
{
	say(error ? "FAIL" : "ok", topic, error ? failure() : good);
	return !error;
}

static void check_surroundings(void)
{
	struct statfs cgroups;
	auto_close int self = procfs_open(getpid());

	if (self >= 0)
		say("ok", "/proc", "mounted");
	else
		say("note", "/proc", "not mounted: leaks get no stacks. Mount it");
	if (statfs("/sys/fs/cgroup", &cgroups) || cgroups.f_type == SYSFS_MAGIC)
		say("note", "cgroups", "not mounted: only --cgroup and --also-cgroup need them");
	else
		say("ok", "cgroups", cgroups.f_type == CGROUP2_SUPER_MAGIC ? "v2" : "v1 or hybrid");
}

static void check_cpu_time(struct cpu_includes includes)
{
	auto_free char *cpus =
		includes.steal ? procfs_read(AT_FDCWD, "/proc/cpuinfo", nullptr) : nullptr;

	if (cpus && strstr(cpus, " hypervisor"))
		say("note", "steal time",
		    "counted as the job's CPU time, so a busy hypervisor uses up --cpu. Leaving it "
		    "out takes "
		    "CONFIG_PARAVIRT_TIME_ACCOUNTING and a hypervisor that reports it");
	else
		say("ok", "steal time",
		    includes.steal ? "no hypervisor found" : "not counted as CPU time");
	if (includes.interrupts)
		say("note", "interrupts",
		    "counted as the CPU time of the task that they interrupt, so heavy network or "
		    "disk traffic uses up --cpu. Leaving them out takes "
		    "CONFIG_IRQ_TIME_ACCOUNTING");
	else
		say("ok", "interrupts", "not counted as CPU time");
}

static bool check_programs(void)
{
	struct engine_setup setup = { .resident = true }; /* which loads every program */
	struct options options;
	struct engine *engine;

	options_init(&options, FOR_RUN);

	const char *forced = getenv("BURSAR_FD_SOURCE");
	int error = forced && *forced ? options_set(&options, FOR_RUN, "fd-source", forced) : 0;

	setup.fd_source = options.fd_source;
	if (!required("BPF programs", error ?: engine_open(&engine, &setup),
		      "all load; tasks, CPU time and budgets use the scheduler's tracepoints"))
		return false;

	bool fentry = !strcmp(engine_fd_source(engine), "fentry");
	const char *refusal = engine_fentry_refusal(engine);
	auto_free char *source = format_string(
		"%s%s%s",
		fentry ? "fentry, on the functions that install and close fds"
		       : "the syscall tracepoint: as exact, at a small cost to every syscall",
		refusal ? "; " : "", refusal ?: "");

	say("ok", "fd events", source);
	check_cpu_time(engine_cpu_includes(engine));
	engine_close(engine);
	return true;
}

static int probe_agent(const char *address)
{
	auto_reply struct reply reply = {};
	auto_close int fd = call_connect(address, &reply);

	return fd < 0 ? fail(-fd, "%s. Is the agent running?", reply.problem) : 0;
}

int command_doctor(int argc, char **argv)
{
	static const struct flag none[] = { { 0 } };
	int first = flags_parse(none, argc, argv,
				"Usage: bursar doctor\n\n"
				"Says what this host allows, which hooks will be used, and how to "
				"mend the rest.\nExits 125 if 'bursar run' cannot work here.\n",
				"  sudo bursar doctor\n");
	struct utsname system;

	if (first <= 0)
		return first;
	if (first < argc)
		return fail(EINVAL, "doctor takes no arguments");
	uname(&system);
	say("ok", "kernel", system.release);

	const char *agent = remote_agent();
	bool ready = required("BTF", probe_btf(), "present");

	if (agent) {
		ready &= required("agent", probe_agent(agent),
				  "answers: 'run' and spans need no sudo");
	} else {
		ready &= required("capabilities", probe_capabilities(),
				  "CAP_BPF, CAP_PERFMON, CAP_KILL");
		ready = ready && check_programs();
	}
	check_surroundings();
	return ready ? 0 : EXIT_OWN_ERROR;
}

/* The kernel's clock and ticks, as this process meets them. */
#include <ctype.h>
#include <fcntl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "kernel/internal.h"
#include "kernel/members.h"

#define CLOCK_PROBES 32
#define TICK_OVERDUE (11 * MILLISECOND) /* the longest tick is 10 ms */

/*
 * A time namespace shifts our clock, but not that of BPF programs. Each reading of theirs between
 * two of ours bounds the shift; outside such a namespace the first reading shows that there is
 * none.
 */
static int align_clock(struct engine *engine)
{
	int64_t least = INT64_MIN, most = INT64_MAX;
	int program = engine_program(engine, engine->bpf->progs.record_pid_namespace);

	for (int i = 0; i < CLOCK_PROBES; i++) {
		LIBBPF_OPTS(bpf_test_run_opts, run);
		uint64_t before = now_ns();

		if (bpf_prog_test_run_opts(program, &run))
			return fail_errno("cannot run a BPF program");
		most = MIN(most, (int64_t)(now_ns() - engine->shared->probed_at));
		least = MAX(least, (int64_t)(before - engine->shared->probed_at));
		if (least <= 0 && most >= 0 && most - least < (int64_t)MILLISECOND)
			return 0;
	}
	if (least > 0 || most < 0)
		time_namespace_offset += least + (most - least) / 2;
	return 0;
}

int host_probe(struct engine *engine)
{
	auto_free char *cpus = procfs_read(AT_FDCWD, "/sys/devices/system/cpu/nohz_full", nullptr);
	struct timespec resolution;

	engine->shared->tickless = cpus && isdigit((unsigned char)*cpus);
	clock_getres(CLOCK_MONOTONIC, &resolution);
	/* Where every job needs it, a spinner must not run on while it is verified. */
	if (engine->shared->tickless || resolution.tv_nsec > 1)
		engine_program(engine, engine->bpf->progs.tick_remotely);
	return align_clock(engine);
}

struct cpu_includes engine_cpu_includes(const struct engine *engine)
{
	return (struct cpu_includes){ .steal = !engine->shared->subtracts_steal,
				      .interrupts = !engine->shared->subtracts_interrupts };
}

void members_tick(struct engine *engine, uint32_t account)
{
	if (account_state(engine->accounts[account].states) != STATE_RUNNING)
		return;

	uint64_t overdue = now_ns() - TICK_OVERDUE;

	for_each_thread_in(thread, engine, account) {
		if (thread->state != STATE_RUNNING || thread->since > overdue)
			continue;

		LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU,
			    .cpu = thread->cpu);

		bpf_prog_test_run_opts(engine_program(engine, engine->bpf->progs.tick_remotely),
				       &run);
	}
}

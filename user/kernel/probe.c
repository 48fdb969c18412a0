#include "kernel/probe.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>
#include <sys/capability.h>

#include "base/error.h"
#include "base/memory.h"
#include "kernel/code.h"

int probe_btf(void)
{
	if (!access(BTF_PATH, R_OK))
		return 0;
	return fail(errno,
		    "no BTF: cannot read " BTF_PATH " (%s). Use a kernel built with "
		    "CONFIG_DEBUG_INFO_BTF, and in a container mount /sys",
		    strerror(errno));
}

static bool has(cap_t capabilities, cap_value_t capability)
{
	cap_flag_value_t value = CAP_CLEAR;

	cap_get_flag(capabilities, capability, CAP_EFFECTIVE, &value);
	return value == CAP_SET;
}

int probe_capabilities(void)
{
	cap_t capabilities = must(cap_get_proc());
	bool admin = has(capabilities, CAP_SYS_ADMIN);
	bool bpf = admin || has(capabilities, CAP_BPF);
	bool perfmon = admin || has(capabilities, CAP_PERFMON);
	bool kill = has(capabilities, CAP_KILL);

	cap_free(capabilities);
	if (bpf && perfmon && kill)
		return 0;
	return fail(EPERM,
		    "no permission: this process lacks%s%s%s. Run it with sudo, or add those "
		    "capabilities to the container. For 'run', root can also start 'bursar serve'",
		    bpf ? "" : " CAP_BPF", perfmon ? "" : " CAP_PERFMON", kill ? "" : " CAP_KILL");
}

static int try_fexit(int function)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FEXIT,
		    .attach_btf_id = function);
	auto_close int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "probe", CODE_LICENSE,
					       code_nothing, ARRAY_SIZE(code_nothing), &options);

	return program < 0 ? program : 0;
}

int probe_fentry(const struct kernel_types *types)
{
	struct wanted_type function = { .name = "fd_install", .kind = BTF_KIND_FUNC };

	kernel_types_find(types, &function, 1);

	int error = function.id ? try_fexit((int)function.id) : -ENOENT;

	return error ? fail(-error, "this kernel refuses fentry programs (%s)", strerror(-error))
		     : 0;
}

struct traits probe_traits(const struct kernel_types *types)
{
	/*
	 * Tracepoints can be preempted since they use the fast kind of SRCU, in 7.0. That is
	 * harmless where the kernel looks for recursion in the task, and not on the CPU.
	 */
	enum {
		USES_SRCU,
		HAS_FAST_SRCU,
		CHECKS_THE_TASK,
		EXIT_MOVED
	};
	struct wanted_type signs[] = {
		[USES_SRCU] = { .name = "tracepoint_srcu_srcu_data", .kind = BTF_KIND_VAR },
		[HAS_FAST_SRCU] = { .name = "srcu_ctr", .kind = BTF_KIND_STRUCT },
		[CHECKS_THE_TASK] = { "bpf_run_ctx", BTF_KIND_STRUCT, .member = "prog" },
		[EXIT_MOVED] = { "trace_event_raw_sched_process_exit", BTF_KIND_STRUCT,
				 .member = "group_dead" },
	};

	kernel_types_find(types, signs, ARRAY_SIZE(signs));

	bool preempts = signs[USES_SRCU].id && signs[HAS_FAST_SRCU].id;

	return (struct traits){
		.preempts_tracepoints = preempts,
		.skips_tracepoints = preempts && !signs[CHECKS_THE_TASK].id,
		.exit_has_memory = signs[EXIT_MOVED].id,
	};
}

static int print_message(enum libbpf_print_level level, const char *format, va_list args)
{
	(void)level;
	return vfprintf(stderr, format, args);
}

bool probe_debugging(void)
{
	return getenv("BURSAR_DEBUG");
}

void probe_route_messages(void)
{
	libbpf_set_print(probe_debugging() ? print_message : NULL);
}

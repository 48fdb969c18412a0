#include "kernel/probe.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/capability.h>

#include "base/error.h"
#include "base/memory.h"
#include "kernel/refusal.h"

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
	return refusal_by_apparmor((uint64_t)!bpf << CAP_BPF | (uint64_t)!perfmon << CAP_PERFMON |
				   (uint64_t)!kill << CAP_KILL)
		       ?: fail(EPERM,
			       "no permission: this process lacks%s%s%s. Use 'bursar run --sudo', "
			       "or sudo for the "
			       "other commands, or add those capabilities to the container. Root "
			       "can also start "
			       "'bursar serve'",
			       bpf ? "" : " CAP_BPF", perfmon ? "" : " CAP_PERFMON",
			       kill ? "" : " CAP_KILL");
}

int probe_fentry(const struct btf *kernel)
{
	static const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						       { .code = BPF_JMP | BPF_EXIT } };
	int function = btf__find_by_name_kind(kernel, "fd_install", BTF_KIND_FUNC);
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FEXIT,
		    .attach_btf_id = function);
	auto_close int fd = function < 0
				    ? function
				    : bpf_prog_load(BPF_PROG_TYPE_TRACING, "probe", "GPL",
						    return_zero, ARRAY_SIZE(return_zero), &options);

	return fd < 0 ? fail(-fd, "this kernel refuses fentry programs (%s)", strerror(-fd)) : 0;
}

static bool has_type(const struct btf *kernel, int kind, const char *name)
{
	return btf__find_by_name_kind(kernel, name, kind) > 0;
}

static bool has_member(const struct btf *kernel, const char *record, const char *member)
{
	int id = btf__find_by_name_kind(kernel, record, BTF_KIND_STRUCT);
	const struct btf_type *type = id > 0 ? btf__type_by_id(kernel, id) : nullptr;

	for (int i = 0; type && i < btf_vlen(type); i++)
		if (!strcmp(btf__name_by_offset(kernel, btf_members(type)[i].name_off), member))
			return true;
	return false;
}

struct traits probe_traits(const struct btf *kernel)
{
	/*
	 * Tracepoints can be preempted since they use the fast kind of SRCU, in 7.0. That is
	 * harmless where the kernel looks for recursion in the task, and not on the CPU.
	 */
	bool preempts = has_type(kernel, BTF_KIND_STRUCT, "srcu_ctr") &&
			has_type(kernel, BTF_KIND_VAR, "tracepoint_srcu_srcu_data");
	bool skips = preempts && !has_member(kernel, "bpf_run_ctx", "prog");
	bool forced = getenv("BURSAR_BACKUP_HOOKS");

	return (struct traits){
		.preempts_tracepoints = preempts,
		.skips_tracepoints = skips,
		.needs_backups = skips || forced,
		.forces_backups = forced,
		.has_filp_flush = has_type(kernel, BTF_KIND_FUNC, "filp_flush"),
		.counts_bytes = has_member(kernel, "task_io_accounting", "rchar"),
		.counts_storage = has_member(kernel, "task_io_accounting", "read_bytes"),
		.exit_has_memory =
			has_member(kernel, "trace_event_raw_sched_process_exit", "group_dead"),
	};
}

static atomic_bool libbpf_lacked_memory;

/* libbpf returns ESRCH if it had no memory for the kernel's BTF, but logs while errno tells. */
static int print_message(enum libbpf_print_level level, const char *format, va_list args)
{
	(void)level;
	if (errno == ENOMEM)
		libbpf_lacked_memory = true;
	return probe_debugging() ? vfprintf(stderr, format, args) : 0;
}

bool probe_lacked_memory(void)
{
	return libbpf_lacked_memory;
}

bool probe_debugging(void)
{
	return getenv("BURSAR_DEBUG");
}

void probe_route_messages(void)
{
	libbpf_set_print(print_message);
}

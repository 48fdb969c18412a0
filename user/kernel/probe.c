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
	struct wanted_type function = { "fd_install", BTF_KIND_FUNC, 0 };

	kernel_types_find(types, &function, 1);

	int error = function.id ? try_fexit((int)function.id) : -ENOENT;

	return error ? fail(-error, "this kernel refuses fentry programs (%s)", strerror(-error))
		     : 0;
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

#include "kernel/refusal.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "kernel/probe.h"

/* The kernel itself answers EFAULT to a call that has no attributes to read. */
static bool seccomp_refuses(void)
{
	return prctl(PR_GET_SECCOMP) > 0 &&
	       syscall(SYS_bpf, BPF_MAP_CREATE, nullptr, sizeof(int)) < 0 && errno != EFAULT;
}

/* The verifier then knows no such helper. Containers cannot see the setting in securityfs. */
static bool is_locked_down(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_probe_read_kernel,
				       nullptr) == 0;
}

/* AppArmor hides from capget() what its profile forbids, but not from /proc. */
int refusal_by_apparmor(uint64_t lacking)
{
	auto_free char *label = procfs_read(AT_FDCWD, "/proc/self/attr/apparmor/current", nullptr);
	auto_free char *status = procfs_read(AT_FDCWD, "/proc/self/status", nullptr);
	const char *mode = label ? strstr(label, " (enforce)") : nullptr;

	if (!mode || !(strtoull(procfs_value(status, "CapEff:") ?: "", nullptr, 16) & lacking))
		return 0;
	return fail(EPERM,
		    "the AppArmor profile '%.*s' forbids capabilities that this process has. "
		    "Give it 'capability bpf,', 'capability perfmon,' and 'capability kill,', or "
		    "run unconfined",
		    (int)(mode - label), label);
}

int refusal_explain(int error)
{
	if (error == ENOMEM || probe_lacked_memory())
		return fail(ENOMEM, "out of memory while loading the BPF programs");
	if (seccomp_refuses())
		return fail(error,
			    "a seccomp filter refuses bpf(). Allow that call in the container's "
			    "profile or the unit's SystemCallFilter; older default profiles allow "
			    "it only with CAP_SYS_ADMIN");
	if (is_locked_down())
		return fail(error,
			    "the kernel is locked down for confidentiality, which forbids BPF "
			    "programs to read its memory. Boot with lockdown=integrity");
	return fail(error,
		    "the kernel refused the BPF programs (%s). They need Linux 6.1, and "
		    "capabilities in the initial user namespace; BURSAR_DEBUG=1 shows the details",
		    strerror(error));
}

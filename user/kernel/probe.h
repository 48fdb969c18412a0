/*
 * What this host allows. Each check returns 0, or a negative errno with the cause and the remedy.
 */
#pragma once

#define BTF_PATH "/sys/kernel/btf/vmlinux"

struct btf;

int probe_btf(void);
int probe_capabilities(void);
int probe_fentry(const struct btf *kernel);

/* How kernels differ in where and how our hooks must be attached. */
struct traits {
	/* A task can be preempted in a tracepoint's program. */
	bool preempts_tracepoints;
	/* Until that task goes on, the program is skipped on its CPU. */
	bool skips_tracepoints;
	/* The task hooks get backups: see bpf/backups.h. */
	bool needs_backups;
	/* BURSAR_BACKUP_HOOKS is set: only the backups are attached, as if each hook were skipped.
	 */
	bool forces_backups;
	/* From 6.6 close(2) skips filp_close(). Before that there is no filp_flush(). */
	bool has_filp_flush;
	/* sched_process_exit comes before the address space is given up. */
	bool exit_has_memory;
	/* CONFIG_TASK_XACCT and CONFIG_TASK_IO_ACCOUNTING. */
	bool counts_bytes, counts_storage;
};

struct traits probe_traits(const struct btf *kernel);

/* Whether BURSAR_DEBUG is set. */
bool probe_debugging(void);
/* Sends libbpf's own messages to stderr when debugging, and otherwise nowhere. */
void probe_route_messages(void);
/* Whether an allocation of libbpf's has failed. */
bool probe_lacked_memory(void);

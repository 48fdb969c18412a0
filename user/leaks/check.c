#include "leaks/check.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "base/script.h"
#include "config/excuse.h"
#include "judge/verdict.h"
#include "leaks/runtime_own.h"
#include "leaks/settle.h"
#include "leaks/sockets.h"
#include "leaks/waiting.h"

struct check {
	struct baseline *baseline;
	const struct options *options;
	struct process process;
	/* Of the latest scan. */
	char *script;
	struct snapshot snapshot;
	struct leaks *leaks;
	struct sentences unmeasured;
};

/* A process that runs bursar on itself holds the pipes and the pidfd for that meanwhile. */
static bool leads_to_bursar(const struct check *check, const struct proc_entry *entry)
{
	struct stat status;

	if (!check->process.own.list.count || entry->resource.kind != RESOURCE_FD)
		return false;
	for (int fd = 0; fd <= 2; fd++)
		if (!fstat(fd, &status) && S_ISFIFO(status.st_mode) &&
		    status.st_dev == entry->id.device && status.st_ino == entry->file.inode)
			return true;
	return proc_list_find(&check->process.own, entry->id.target);
}

/* Hands an entry to `add`, with its holder and with a socket's endpoints. */
static void judge_entry(struct check *check, struct socket_tables **tables,
			const struct proc_entry *entry,
			void (*add)(struct leaks *, const struct resource *))
{
	const struct snapshot *snapshot = &check->snapshot;
	struct resource resource = entry->resource;
	auto_free char *endpoints = nullptr;

	if (resource.kind != RESOURCE_PROC) {
		resource.pid = check->process.pid;
		resource.comm = resource.comm ?: check->process.task.comm;
		resource.exe = snapshot->exe;
		resource.script = check->script;
		resource.in_go = snapshot->is_go;
	}
	if (resource.kind == RESOURCE_FD && !strncmp(resource.path, "socket:[", 8))
		endpoints = socket_describe(tables, snapshot->dir, (int)resource.number,
					    entry->file.inode);
	resource.path = endpoints ?: resource.path;
	add(check->leaks, &resource);
}

static void add_new_entries(struct check *check)
{
	const struct snapshot *snapshot = &check->snapshot;
	VEC(const struct proc_entry *) old = {}, added = {};

	vec_foreach(entry, &snapshot->entries.list) {
		if (baseline_has(check->baseline, entry))
			*vec_push(&old) = entry;
		else if (!leads_to_bursar(check, entry))
			*vec_push(&added) = entry;
	}
	if (added.count) {
		struct runtime_own own = runtime_own_find(snapshot, check->process.pid);
		struct socket_tables *tables = nullptr;

		vec_foreach(entry, &old)
			judge_entry(check, &tables, *entry, leaks_count_old);
		vec_foreach(entry, &added) {
			if (runtime_owns(&own, *entry))
				check->leaks->excused++;
			else
				judge_entry(check, &tables, *entry, leaks_add);
		}
		socket_tables_free(tables);
		runtime_own_free(&own);
	}
	vec_free(&old);
	vec_free(&added);
}

static char *script_of_process(const struct process *process)
{
	size_t length = 0;
	auto_free char *arguments = procfs_read(process->dir, "cmdline", &length);
	auto_free char **argv = arguments_split(arguments, arguments ? length : 0);

	return script_of(argv);
}

static void measure_gate(struct check *check, struct resident_gate *gate)
{
	auto_free char *name = format_string("'resident bytes of %s'", gate->text);

	if (resident_measure(check->snapshot.dir, gate))
		sentences_add(&check->unmeasured, failure());
	leaks_add_gauge(check->leaks,
			(struct gauge_leak){ name, (int64_t)gate->baseline, (int64_t)gate->bytes,
					     .tolerance = (int64_t)gate->tolerance });
}

static int scan(struct check *check)
{
	int error = snapshot_take(&check->snapshot, &check->process);
	const char *exe = check->snapshot.exe;

	if (error)
		return error;
	leaks_put(check->leaks);
	check->leaks = leaks_for(check->options);
	if (check->options->leaks_in.list.count &&
	    (!exe || !leaks_cover(check->leaks, &(struct resource){ .exe = exe })))
		return fail(EINVAL, "--leaks-in does not match %s, so nothing would be checked",
			    exe ?: "the process");
	/* The process was named, so it is judged even if it is a compiler's server. */
	if (!check->options->leaks_in.list.count)
		leaks_only_in(check->leaks, "*");
	free(check->script);
	check->script = script_of_process(&check->process);
	sentences_free(&check->unmeasured);
	add_new_entries(check);
	vec_foreach(gate, &check->baseline->gates.list)
		measure_gate(check, gate);
	for_each_tally(tally) if (check->baseline->has_tallies &&
				  tally_is_checked(tally, check->leaks->kinds))
		leaks_add_gauge(check->leaks, tally_growth(tally, &check->baseline->tallies,
							   &check->snapshot.tallies));
	leaks_finish(check->leaks);
	return 0;
}

static unsigned findings_of(const struct check *check)
{
	return found_if(check->unmeasured.list.count, FOUND_UNMEASURED) |
	       leaks_findings(check->leaks);
}

static int scan_until_settled(struct check *check)
{
	struct settle settle = settle_begin(check->options->settle_ns, now_ns(), 0);
	auto_waiting struct waiting waiting = {};

	for (;;) {
		/* A scan takes time, and what it saw may date from its start. */
		uint64_t now = now_ns();
		int error = scan(check);

		if (error)
			return error;
		waiting_sample(&waiting, &check->snapshot.threads, now);
		if (settle_sample(&settle, !findings_of(check), now, waiting.total_ns) !=
		    SETTLE_AGAIN)
			return 0;
		usleep(settle.pause_ns / MICROSECOND);
	}
}

static struct report *make_report(struct check *check, uint64_t wall_ns)
{
	auto_free char *name =
		format_string("pid %d (%s)", check->process.pid, check->process.task.comm);
	struct report *report = report_new("check", name, PARTS_CHECK);

	report->findings = findings_of(check);
	report->books.wall_ns = wall_ns;
	report->leaks = take(check->leaks);
	vec_foreach(sentence, &check->unmeasured.list)
		sentences_add(&report->diagnosis->unmeasured, *sentence);
	vec_foreach(gate, &check->baseline->gates.list) {
		struct resident_gate *copy = vec_push(&report->resident);

		*copy = *gate;
		copy->text = text_copy(gate->text);
	}
	report_add_known(report, check->options->known);
	report_finish(report);
	return report;
}

static void check_free(struct check *check)
{
	process_close(&check->process);
	free(check->script);
	snapshot_free(&check->snapshot);
	leaks_put(check->leaks);
	sentences_free(&check->unmeasured);
}

int check_baseline(struct baseline *baseline, const struct options *options, struct report **report)
{
	__attribute__((cleanup(check_free))) struct check check = { .baseline = baseline,
								    .options = options };
	uint64_t began = now_ns();
	int error = baseline_process(baseline, &check.process) ?: scan_until_settled(&check);

	if (!error)
		*report = make_report(&check, now_ns() - began);
	return error;
}

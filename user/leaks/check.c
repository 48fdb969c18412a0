#include "leaks/check.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "config/excuse.h"
#include "judge/json.h"
#include "judge/verdict.h"
#include "leaks/settle.h"
#include "leaks/sockets.h"
#include "leaks/waiting.h"

struct check {
	struct baseline *baseline;
	const struct options *options;
	struct process process;
	struct tasks own; /* bursar and what started it, if the process did */
	/* Of the latest scan. */
	struct snapshot snapshot;
	struct leaks *leaks;
	json_t *unmeasured;
};

/* A process that runs bursar on itself holds the pipes and the pidfd for that meanwhile. */
static bool leads_to_bursar(const struct check *check, const struct proc_entry *entry)
{
	struct stat status;

	if (!check->own.list.count || entry->resource.kind != RESOURCE_FD)
		return false;
	for (int fd = 0; fd <= 2; fd++)
		if (!fstat(fd, &status) && S_ISFIFO(status.st_mode) &&
		    status.st_dev == entry->id.device && status.st_ino == entry->file.inode)
			return true;
	return tasks_have(&check->own, entry->id.target);
}

static void add_new_entries(struct check *check)
{
	const struct snapshot *snapshot = &check->snapshot;
	struct socket_tables *tables = NULL;

	vec_foreach(entry, &snapshot->entries.list) {
		struct resource resource = entry->resource;
		auto_free char *endpoints = NULL;

		if (baseline_has(check->baseline, entry) || leads_to_bursar(check, entry))
			continue;
		if (resource.kind != RESOURCE_PROC) {
			resource.pid = check->process.pid;
			resource.comm = resource.comm ?: check->process.task.comm;
			resource.exe = snapshot->exe;
			resource.in_go = snapshot->is_go;
		}
		if (resource.kind == RESOURCE_FD && !strncmp(resource.path, "socket:[", 8))
			resource.path = endpoints = socket_describe(
				&tables, snapshot->dir, (int)resource.number, entry->file.inode);
		leaks_add(check->leaks, &resource);
	}
	socket_tables_free(tables);
}

static void measure_gate(struct check *check, struct resident_gate *gate)
{
	auto_free char *name = format_string("'resident bytes of %s'", gate->text);

	if (resident_measure(check->snapshot.dir, gate))
		json_array_append_new(check->unmeasured, json_text(failure()));
	leaks_add_gauge(check->leaks,
			(struct gauge_leak){ name, (int64_t)gate->baseline, (int64_t)gate->bytes,
					     (int64_t)gate->tolerance });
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
	json_array_clear(check->unmeasured);
	add_new_entries(check);
	vec_foreach(gate, &check->baseline->gates.list)
		measure_gate(check, gate);
	leaks_finish(check->leaks);
	return 0;
}

static unsigned findings_of(const struct check *check)
{
	return found_if(json_array_size(check->unmeasured), FOUND_UNMEASURED) |
	       found_if(leaks_count(check->leaks), FOUND_LEAK);
}

static int scan_until_settled(struct check *check)
{
	struct settle settle = settle_begin(check->options->settle_ns, now_ns(), 0);
	auto_waiting struct waiting waiting = { 0 };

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

static json_t *make_report(const struct check *check, struct judgement judgement, uint64_t wall_ns)
{
	auto_free char *name =
		format_string("pid %d (%s)", check->process.pid, check->process.task.comm);
	json_t *resident = json_array();

	vec_foreach(gate, &check->baseline->gates.list)
		json_array_append_new(
			resident, json_pack("{so sI so sI sI}", "text", json_text(gate->text),
					    "baseline", (json_int_t)gate->baseline, "bytes",
					    gate->mappings ? json_integer((json_int_t)gate->bytes)
							   : json_null(),
					    "mappings", (json_int_t)gate->mappings, "tolerance",
					    (json_int_t)gate->tolerance));
	return json_pack("{si ss so ss si sO sI so so}", "schema", 1, "kind", "check", "name",
			 json_text(name), "verdict", verdict_name(judgement.verdict), "exit_status",
			 judgement.exit_status, "unmeasured", check->unmeasured, "wall_ns",
			 (json_int_t)wall_ns, "leaks", leaks_json(check->leaks), "resident",
			 resident);
}

static void check_free(struct check *check)
{
	process_close(&check->process);
	snapshot_free(&check->snapshot);
	tasks_free(&check->own);
	leaks_put(check->leaks);
	json_decref(check->unmeasured);
}

int check_baseline(struct baseline *baseline, const struct options *options, json_t **report)
{
	__attribute__((cleanup(check_free))) struct check check = { baseline, options,
								    .unmeasured = json_array() };
	uint64_t began = now_ns();
	int error = baseline_process(baseline, &check.process);

	if (error)
		return error;
	check.own = tasks_down_to_self(check.process.task.id);
	error = scan_until_settled(&check);
	if (error)
		return error;

	struct judgement judgement = judge_findings(findings_of(&check), 0);

	*report = make_report(&check, judgement, now_ns() - began);
	return judgement.exit_status;
}

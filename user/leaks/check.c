#include "leaks/check.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "config/excuse.h"
#include "leaks/baseline.h"
#include "leaks/resident.h"
#include "leaks/settle.h"
#include "leaks/sockets.h"
#include "leaks/waiting.h"

struct check {
	const json_t *baseline;
	const struct options *options;
	struct process process;
	json_t *known[LEAK_ALL]; /* for each kind, the baseline's entries by id */
	struct tasks own;	 /* bursar and what started it, if the process did */
	struct snapshot snapshot;
	json_t *leaks, *resident, *unmeasured; /* of the latest look */
	size_t leak_count;
};

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static json_int_t integer_of(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static json_t *index_by_id(const json_t *list)
{
	json_t *index = json_object(), *entry;
	size_t i;

	json_array_foreach(list, i, entry)
		json_object_set(index, text_of(entry, "id"), entry);
	return index;
}

/* Before Linux 6.9 all pidfds share an inode. One loses its target when that is reaped. */
static bool was_there(const json_t *known, const json_t *entry)
{
	const json_t *before = json_object_get(known, text_of(entry, "id"));

	return before && (!json_object_get(entry, "target") ||
			  integer_of(entry, "target") == integer_of(before, "target"));
}

/* A process that runs bursar on itself holds the pipes and the pidfd for that meanwhile. */
static bool leads_to_bursar(const struct check *check, const json_t *entry)
{
	const char *path = text_of(entry, "path");
	struct stat status;

	if (!check->own.list.count || !json_object_get(entry, "fd"))
		return false;
	for (int fd = 0; fd <= 2 && !strncmp(path, "pipe:[", strlen("pipe:[")); fd++)
		if (!fstat(fd, &status) && S_ISFIFO(status.st_mode) &&
		    status.st_ino == strtoull(path + strlen("pipe:["), NULL, 10))
			return true;
	return tasks_have(&check->own, (pid_t)integer_of(entry, "target"));
}

static json_t *as_leak(const struct check *check, json_t *entry)
{
	json_t *held = check->snapshot.held;
	json_t *leak =
		json_pack("{si sO sO}", "pid", check->process.pid, "comm",
			  json_object_get(held, "comm"), "exe", json_object_get(held, "exe"));

	json_object_update(leak, entry);
	json_object_del(leak, "id");
	json_object_del(leak, "target");
	if (!json_object_get(leak, "age_ns"))
		json_object_set_new(leak, "age_ns", json_null());
	if (check->snapshot.is_go && !json_object_get(leak, "state"))
		json_object_set_new(leak, "runtime", json_string("go"));
	json_object_set_new(leak, "stack", json_array());
	return leak;
}

static json_t *find_new(const struct check *check, enum leak_kind kind)
{
	json_t *found = json_array(), *entry;
	json_t *now = json_object_get(check->snapshot.held, leak_kind_name(kind));
	size_t i;

	json_array_foreach(now, i, entry)
		if (!was_there(check->known[kind], entry) && !leads_to_bursar(check, entry))
			json_array_append_new(found, as_leak(check, entry));
	if (kind == LEAK_FDS)
		sockets_describe(check->snapshot.dir, found);
	return found;
}

static void judge_gate(struct check *check, const json_t *gate, json_t *gauges)
{
	json_int_t before = integer_of(gate, "bytes"), tolerance = integer_of(gate, "tolerance");
	const char *text = text_of(gate, "text");
	struct resident now;
	int error = resident_measure(check->snapshot.dir, text, &now);

	json_array_append_new(
		check->resident,
		json_pack("{so sI so sI sI}", "text", json_text(text), "baseline", before, "bytes",
			  error ? json_null() : json_integer((json_int_t)now.bytes), "mappings",
			  (json_int_t)now.mappings, "tolerance", tolerance));
	if (error) {
		json_array_append_new(check->unmeasured, json_text(failure()));
	} else if ((json_int_t)now.bytes > before + tolerance) {
		auto_free char *name = format_string("'resident bytes of %s'", text);

		json_array_append_new(gauges,
				      json_pack("{so sI sI sI}", "name", json_text(name),
						"baseline", before, "value", (json_int_t)now.bytes,
						"tolerance", tolerance));
	}
}

static int look(struct check *check)
{
	const json_t *gates = json_object_get(check->baseline, "resident");
	int error = snapshot_take(&check->snapshot, &check->process);

	if (error)
		return error;

	json_t *gauges = json_array_size(gates) ? json_array() : json_null();
	const char *exe = text_of(check->snapshot.held, "exe");

	json_array_clear(check->resident);
	json_array_clear(check->unmeasured);
	json_object_clear(check->leaks);
	for (unsigned kind = 1; kind & LEAK_ALL; kind <<= 1)
		json_object_set_new(check->leaks, leak_kind_name(kind),
				    check->options->leaks & kind ? find_new(check, kind)
								 : json_null());
	for (size_t i = 0; i < json_array_size(gates); i++)
		judge_gate(check, json_array_get(gates, i), gauges);
	json_object_set_new(check->leaks, "gauges", gauges);
	check->leak_count = leaks_excuse(check->leaks, check->options);
	if (!leaks_judged_in(check->options, exe))
		return fail(EINVAL, "--leaks-in does not match %s, so nothing would be checked",
			    exe ?: "the process");
	return 0;
}

static int look_until_settled(struct check *check)
{
	struct settle settle = settle_begin(check->options->settle_ns, now_ns(), 0);
	auto_waiting struct waiting waiting = { 0 };

	for (;;) {
		/* A look takes time, and what it saw may date from its start. */
		uint64_t now = now_ns();
		int error = look(check);

		if (error)
			return error;

		bool clean = !check->leak_count && !json_array_size(check->unmeasured);

		waiting_sample(&waiting, &check->snapshot.threads, now);
		if (settle_sample(&settle, clean, now, waiting.total_ns) != SETTLE_AGAIN)
			return 0;
		usleep(settle.pause_ns / MICROSECOND);
	}
}

static json_t *make_report(const struct check *check, uint64_t wall_ns)
{
	bool incomplete = json_array_size(check->unmeasured);
	int status = incomplete ? EXIT_OWN_ERROR : check->leak_count ? EXIT_CHECK_FAILED : 0;
	const char *verdict = incomplete ? "incomplete" : check->leak_count ? "leak" : "ok";
	json_t *name = json_sprintf("pid %d (%s)", check->process.pid,
				    text_of(check->snapshot.held, "comm"));

	return json_pack("{si ss so ss si sO sI sO sO}", "schema", 1, "kind", "check", "name", name,
			 "verdict", verdict, "exit_status", status, "unmeasured", check->unmeasured,
			 "wall_ns", (json_int_t)wall_ns, "leaks", check->leaks, "resident",
			 check->resident);
}

static void check_free(struct check *check)
{
	process_close(&check->process);
	snapshot_free(&check->snapshot);
	tasks_free(&check->own);
	for (size_t i = 0; i < ARRAY_SIZE(check->known); i++)
		json_decref(check->known[i]);
	json_decref(check->leaks);
	json_decref(check->resident);
	json_decref(check->unmeasured);
}

int check_baseline(const json_t *baseline, const struct options *options, json_t **report)
{
	__attribute__((cleanup(check_free))) struct check check = {
		.baseline = baseline,
		.options = options,
		.leaks = json_object(),
		.resident = json_array(),
		.unmeasured = json_array(),
	};
	uint64_t began = now_ns();
	int error = baseline_process(baseline, &check.process);

	if (error)
		return error;
	check.own = tasks_down_to_self(check.process.task.id);
	for (unsigned kind = 1; kind & LEAK_ALL; kind <<= 1)
		check.known[kind] = index_by_id(json_object_get(baseline, leak_kind_name(kind)));
	error = look_until_settled(&check);
	if (!error)
		*report = make_report(&check, now_ns() - began);
	return error;
}

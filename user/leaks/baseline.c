#include "leaks/baseline.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "base/text.h"
#include "base/units.h"
#include "leaks/resident.h"

static json_t *boot_id(void)
{
	auto_free char *id = procfs_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", NULL);

	return json_text_sized(id ?: "", id ? strcspn(id, "\n") : 0);
}

static json_t *pid_namespace(void)
{
	auto_free char *name = procfs_link(AT_FDCWD, "/proc/self/ns/pid");

	return json_text(name ?: "");
}

/* "memfd:cache" has a colon too, so what follows the last one is a size only if it reads as one. */
static int add_gate(json_t *gates, int dir, const char *option)
{
	auto_free char *text = must(strdup(option));
	auto_free char *clean = text_clean(option, strlen(option));
	char *colon = strrchr(text, ':');
	uint64_t tolerance = 0;
	struct resident resident;

	if (strcmp(clean, option) != 0)
		return fail(EINVAL, "--resident takes printable UTF-8; give a part of the path");
	if (colon && !parse_size(colon + 1, &tolerance))
		*colon = '\0';

	int error = resident_measure(dir, text, &resident);

	if (error)
		return fail(-error, "--resident: %s", failure());
	json_array_append_new(gates, json_pack("{ss sI sI sI}", "text", text, "bytes",
					       (json_int_t)resident.bytes, "mappings",
					       (json_int_t)resident.mappings, "tolerance",
					       (json_int_t)tolerance));
	return 0;
}

int baseline_take(pid_t pid, const struct strings *resident, json_t **baseline)
{
	auto_process struct process process;
	auto_snapshot struct snapshot snapshot = { 0 };
	json_auto_t *gates = json_array();
	int error = process_open(&process, pid) ?: snapshot_take(&snapshot, &process);

	vec_foreach(option, &resident->list)
		error = error ?: add_gate(gates, snapshot.dir, *option);
	if (error)
		return error;
	*baseline = json_pack("{si ss sI so so si sI}", "schema", BASELINE_SCHEMA, "kind",
			      "baseline", "taken_unix_ns", (json_int_t)clock_ns(CLOCK_REALTIME),
			      "boot_id", boot_id(), "pid_namespace", pid_namespace(), "pid", pid,
			      "start_ticks", (json_int_t)process.task.start_ticks);
	json_object_update(*baseline, snapshot.held);
	json_object_set(*baseline, "resident", gates);
	return 0;
}

static bool has_text(const json_t *object, const char *key)
{
	return json_is_string(json_object_get(object, key));
}

static bool has_amount(const json_t *object, const char *key, json_int_t least, json_int_t most)
{
	const json_t *value = json_object_get(object, key);

	return json_is_integer(value) && json_integer_value(value) >= least &&
	       json_integer_value(value) <= most;
}

static bool is_entry(const json_t *entry)
{
	return has_text(entry, "id");
}

static bool is_gate(const json_t *gate)
{
	return json_string_length(json_object_get(gate, "text")) &&
	       has_amount(gate, "bytes", 0, QUANTITY_MAX) &&
	       has_amount(gate, "tolerance", 0, QUANTITY_MAX);
}

static bool has_list(const json_t *object, const char *key, bool (*is_whole)(const json_t *))
{
	const json_t *list = json_object_get(object, key);

	for (size_t i = 0; i < json_array_size(list); i++)
		if (!is_whole(json_array_get(list, i)))
			return false;
	return json_is_array(list);
}

static const char *damaged_field(const json_t *baseline)
{
	if (!has_amount(baseline, "schema", 1, BASELINE_SCHEMA))
		return "schema";
	if (!has_amount(baseline, "pid", 1, INT32_MAX))
		return "pid";
	if (!has_amount(baseline, "start_ticks", 0, INT64_MAX))
		return "start_ticks";
	if (!has_text(baseline, "boot_id"))
		return "boot_id";
	if (!has_text(baseline, "pid_namespace"))
		return "pid_namespace";
	for (unsigned kind = 1; kind & LEAK_ALL; kind <<= 1)
		if (!has_list(baseline, leak_kind_name(kind), is_entry))
			return leak_kind_name(kind);
	return has_list(baseline, "resident", is_gate) ? NULL : "resident";
}

int baseline_validate(const json_t *baseline, const char *path)
{
	const char *kind = json_string_value(json_object_get(baseline, "kind"));
	json_int_t schema = json_integer_value(json_object_get(baseline, "schema"));

	if (!kind || strcmp(kind, "baseline") != 0)
		return fail(EINVAL, "'%s' is not a baseline; 'bursar baseline' writes one", path);
	if (schema > BASELINE_SCHEMA)
		return fail(EINVAL, "'%s' has schema %lld and this bursar reads %d; upgrade bursar",
			    path, (long long)schema, BASELINE_SCHEMA);

	const char *damaged = damaged_field(baseline);

	return damaged ? fail(EINVAL, "'%s' is damaged: its '%s' is missing or malformed", path,
			      damaged)
		       : 0;
}

int baseline_process(const json_t *baseline, struct process *process)
{
	pid_t pid = (pid_t)json_integer_value(json_object_get(baseline, "pid"));
	uint64_t started = json_integer_value(json_object_get(baseline, "start_ticks"));
	json_auto_t *boot = boot_id(), *namespace = pid_namespace();

	process->dir = -1;
	if (!json_equal(boot, json_object_get(baseline, "boot_id")))
		return fail(ESRCH, "the baseline is from another boot or another machine");
	if (!json_equal(namespace, json_object_get(baseline, "pid_namespace")))
		return fail(ESRCH, "the baseline is from another PID namespace; check it there");

	int error = process_open(process, pid);

	if (error == -ESRCH)
		return fail(ESRCH, "process %d has ended since the baseline", pid);
	if (!error && process->task.start_ticks != started)
		return fail(ESRCH,
			    "process %d has ended since the baseline, and its PID was reused", pid);
	return error;
}

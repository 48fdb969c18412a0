#include "leaks/baseline.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "base/text.h"
#include "base/units.h"
#include "report/json.h"

static char *boot_id(void)
{
	auto_free char *id = procfs_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", nullptr);

	return text_clean(id ?: "", id ? strcspn(id, "\n") : 0);
}

static char *pid_namespace(void)
{
	return procfs_link(AT_FDCWD, "/proc/self/ns/pid") ?: must(strdup(""));
}

/* "memfd:cache" has a colon too, so what follows the last one is a size only if it reads as one. */
static int add_gate(json_t *gates, int dir, const char *option)
{
	auto_free char *text = must(strdup(option));
	auto_free char *clean = text_clean(option, strlen(option));
	char *colon = strrchr(text, ':');
	struct resident_gate gate = { .text = text };

	if (strcmp(clean, option) != 0)
		return fail(EINVAL, "--resident takes printable UTF-8; give a part of the path");
	if (colon && !parse_size(colon + 1, &gate.tolerance))
		*colon = '\0';

	int error = resident_measure(dir, &gate);

	if (error)
		return fail(-error, "--resident: %s", failure());
	json_array_append_new(gates, json_pack("{ss sI sI sI}", "text", text, "bytes",
					       (json_int_t)gate.bytes, "mappings",
					       (json_int_t)gate.mappings, "tolerance",
					       (json_int_t)gate.tolerance));
	return 0;
}

static json_t *entry_json(const struct proc_entry *entry)
{
	static const char *const of_holder[] = { "pid", "comm", "exe", "parent_exe", "age_ns" };
	json_t *item = resource_json(&entry->resource);

	/* The file names the process once, and not in each entry. */
	for (size_t i = 0; i < ARRAY_SIZE(of_holder) && !entry->resource.pid; i++)
		if (!i || json_is_null(json_object_get(item, of_holder[i])))
			json_object_del(item, of_holder[i]);
	json_put(item, "id", json_text(entry->id.text));
	if (entry->id.device)
		json_put(item, "device", json_integer((json_int_t)entry->id.device));
	if (entry->id.target)
		json_put(item, "target", json_integer(entry->id.target));
	return item;
}

static json_t *tallies_json(const struct tallies *tallies)
{
	json_t *json = json_object();

	for_each_tally(tally)
		json_put(json, tally_classes[tally].name,
			 json_pack("{sI sI}", "count", (json_int_t)tallies->count[tally], "benign",
				   (json_int_t)tallies->benign[tally]));
	return json;
}

int baseline_take(pid_t pid, const struct strings *resident, json_t **baseline)
{
	auto_process struct process process;
	auto_snapshot struct snapshot snapshot = {};
	json_auto_t *gates = json_array();
	auto_free char *boot = boot_id(), *namespace = pid_namespace();
	int error = process_open(&process, pid) ?: snapshot_take(&snapshot, &process);

	vec_foreach(option, &resident->list)
		error = error ?: add_gate(gates, snapshot.dir, *option);
	if (error)
		return error;
	*baseline = json_pack("{si ss sI ss ss si sI so so}", "schema", BASELINE_SCHEMA, "kind",
			      "baseline", "taken_unix_ns", (json_int_t)clock_ns(CLOCK_REALTIME),
			      "boot_id", boot, "pid_namespace", namespace, "pid", pid,
			      "start_ticks", (json_int_t)process.task.start_ticks, "comm",
			      json_text(process.task.comm), "exe", json_text(snapshot.exe));

	json_t *lists[HELD_KINDS];

	for (enum resource_kind kind = 0; kind < HELD_KINDS; kind++)
		json_object_set_new(*baseline, resource_classes[kind].plural,
				    lists[kind] = json_array());
	vec_foreach(entry, &snapshot.entries.list)
		json_array_append_new(lists[entry->resource.kind], entry_json(entry));
	json_object_set(*baseline, "resident", gates);
	json_put(*baseline, "tallies", tallies_json(&snapshot.tallies));
	return 0;
}

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* -1 unless it is an integer from 0 to `most`. */
static json_int_t amount_at(const json_t *object, const char *key, json_int_t most)
{
	const json_t *value = json_object_get(object, key);
	json_int_t amount = json_integer_value(value);

	return json_is_integer(value) && amount >= 0 && amount <= most ? amount : -1;
}

static int by_text(const void *a, const void *b)
{
	return strcmp(((const struct entry_id *)a)->text, ((const struct entry_id *)b)->text);
}

static bool read_entries(struct baseline *baseline, const json_t *list, enum resource_kind kind)
{
	const json_t *entry;
	size_t i;

	json_array_foreach(list, i, entry) {
		struct entry_id id = { (char *)text_at(entry, "id"),
				       json_integer_value(json_object_get(entry, "device")),
				       (pid_t)json_integer_value(
					       json_object_get(entry, "target")) };
		struct mapping_id file;

		if (!id.text)
			return false;
		if (kind != RESOURCE_MAP)
			*vec_push(&baseline->ids[kind]) = id;
		// NOLINTNEXTLINE(cert-err34-c,bugprone-unchecked-*): an overflow matches no mapping
		else if (sscanf(id.text, "%" SCNx64 MAPPING_ID_FILE, &file.base, &file.device,
				&file.inode) == 3)
			mapping_baseline_add(&baseline->mappings, file);
		else
			return false;
	}
	vec_sort(&baseline->ids[kind], by_text);
	return json_is_array(list);
}

static bool read_gates(struct baseline *baseline, const json_t *list)
{
	const json_t *gate;
	size_t i;

	json_array_foreach(list, i, gate) {
		const char *text = text_at(gate, "text");
		json_int_t bytes = amount_at(gate, "bytes", QUANTITY_MAX);
		json_int_t tolerance = amount_at(gate, "tolerance", QUANTITY_MAX);

		if (!text || !*text || bytes < 0 || tolerance < 0)
			return false;
		*vec_push(&baseline->gates.list) =
			(struct resident_gate){ text, bytes, .tolerance = tolerance };
	}
	return json_is_array(list);
}

static bool read_tallies(struct baseline *baseline, const json_t *json)
{
	baseline->has_tallies = json;
	for (enum tally_kind tally = 0; json && tally < TALLIES; tally++) {
		const json_t *one = json_object_get(json, tally_classes[tally].name);

		baseline->tallies.count[tally] = amount_at(one, "count", QUANTITY_MAX);
		baseline->tallies.benign[tally] = amount_at(one, "benign", QUANTITY_MAX);
		if (baseline->tallies.count[tally] < 0 || baseline->tallies.benign[tally] < 0)
			return false;
	}
	return true;
}

/* Returns the first field that is damaged, or nullptr. */
static const char *read_fields(struct baseline *baseline, const json_t *document)
{
	*baseline = (struct baseline){ (pid_t)amount_at(document, "pid", INT32_MAX),
				       amount_at(document, "start_ticks", INT64_MAX),
				       text_at(document, "boot_id"),
				       .pid_namespace = text_at(document, "pid_namespace") };
	if (amount_at(document, "schema", BASELINE_SCHEMA) < 1)
		return "schema";
	if (baseline->pid < 1)
		return "pid";
	if (baseline->start_ticks > INT64_MAX)
		return "start_ticks";
	if (!baseline->boot_id || !baseline->pid_namespace)
		return baseline->boot_id ? "pid_namespace" : "boot_id";
	for (enum resource_kind kind = 0; kind < HELD_KINDS; kind++)
		if (!read_entries(baseline,
				  json_object_get(document, resource_classes[kind].plural), kind))
			return resource_classes[kind].plural;
	mapping_baseline_close(&baseline->mappings, 0);
	if (!read_tallies(baseline, json_object_get(document, "tallies")))
		return "tallies";
	return read_gates(baseline, json_object_get(document, "resident")) ? nullptr : "resident";
}

int baseline_read(struct baseline *baseline, const json_t *document, const char *path)
{
	json_int_t schema = amount_at(document, "schema", INT64_MAX);

	if (strcmp(text_at(document, "kind") ?: "", "baseline") != 0)
		return fail(EINVAL, "'%s' is not a baseline; 'bursar baseline' writes one", path);
	if (schema > BASELINE_SCHEMA)
		return fail(EINVAL, "'%s' has schema %lld and this bursar reads %d; upgrade bursar",
			    path, (long long)schema, BASELINE_SCHEMA);

	const char *damaged = read_fields(baseline, document);

	return damaged ? fail(EINVAL, "'%s' is damaged: its '%s' is missing or malformed", path,
			      damaged)
		       : 0;
}

void baseline_free(struct baseline *baseline)
{
	for_each_kind(kind)
		vec_free(&baseline->ids[kind]);
	mapping_baseline_free(&baseline->mappings);
	vec_free(&baseline->gates.list);
}

/* Before Linux 6.9 all pidfds share an inode. One loses its target when that is reaped. */
bool baseline_has(const struct baseline *baseline, const struct proc_entry *entry)
{
	const struct entry_id *now = &entry->id;
	const struct entry_id *then =
		vec_search(&baseline->ids[entry->resource.kind], now, by_text);

	if (entry->resource.kind == RESOURCE_MAP)
		return !mapping_is_new(&baseline->mappings, entry->file, 0);
	return then && (!now->target || now->target == then->target) &&
	       (!now->device || !then->device || now->device == then->device);
}

int baseline_process(const struct baseline *baseline, struct process *process)
{
	auto_free char *boot = boot_id(), *namespace = pid_namespace();
	pid_t pid = baseline->pid;

	*process = (struct process){ .dir = -1 };
	if (strcmp(boot, baseline->boot_id) != 0)
		return fail(ESRCH, "the baseline is from another boot or another machine");
	if (strcmp(namespace, baseline->pid_namespace) != 0)
		return fail(ESRCH, "the baseline is from another PID namespace; check it there");

	int error = process_open(process, pid);

	if (error == -ESRCH)
		return fail(ESRCH, "process %d has ended since the baseline", pid);
	if (!error && process->task.start_ticks != baseline->start_ticks)
		return fail(ESRCH,
			    "process %d has ended since the baseline, and its PID was reused", pid);
	return error;
}

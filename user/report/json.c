#include "report/json.h"

#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "config/options.h"
#include "report/counters.h"
#include "report/shortage.h"

static json_t *pid_json(const struct task_name *name)
{
	return number_if(name->pid, name->pid);
}

static json_t *comm_json(const struct task_name *name)
{
	return json_text_sized(name->pid || *name->comm ? name->comm : nullptr, COMM_SIZE);
}

static json_t *script_json(const char *script)
{
	return json_text(*script ? script : nullptr);
}

json_t *named(const struct task_name *name, json_t *row)
{
	json_t *json = json_pack("{so so so}", "pid", pid_json(name), "comm", comm_json(name),
				 "script", script_json(name->script));

	json_object_update_new(json, row);
	return json;
}

static json_t *breach_file_json(const struct breach_file *file)
{
	if (!file->path)
		return json_null();
	return named(&file->filled_by,
		     json_pack("{ss sI}", "path", file->path, "bytes", file->bytes));
}

/* clang-format off */
json_t *budget_json(const struct budget_report *budget)
{
	json_t *limits = json_object(), *totals = json_object();
	double scale = budget->scale;

	for (int it = BUDGET_NONE + 1; it < BUDGET_COUNT; it++)
		json_put(limits, budget_name(it), number_if(budget->limit[it], budget->limit[it]));
	for (int it = BUDGET_NONE + 1; it < BUDGET_COUNT; it++)
		if (budget->total[it])
			json_put(totals, it == BUDGET_RSS && budget->growth ? "growth" : budget_name(it),
				 number_if(true, budget->total[it]));
	if (budget->growth)
		json_put(limits, "growth", number_if(true, budget->growth));
	return json_pack("{ss? sb so ss? ss so so so so so so so? so}",
		"exceeded", budget_name(budget->exceeded),
		"by_operator", budget->by_operator,
		"scale", scale == (int)scale ? json_integer((int)scale) : json_real(scale),
		"scale_reason", budget->scale_reason,
		"enforce", !budget->report_only ? "kill" : budget->interrupted ? "interrupt" : "report",
		"limits", limits,
		"at_ns", number_if(budget->has_breach, budget->at_ns),
		"used", number_if(budget->has_breach, budget->used),
		"totals", totals,
		"files_bytes", number_if(budget->files_bytes, budget->files_bytes),
		"file", breach_file_json(&budget->file),
		"by", !budget->by.tid ? nullptr : named(&budget->by, json_pack("{si so}",
			"tid", budget->by.tid, "stack", stack_json(budget->stack))),
		"holders", ARRAY_OF(it, &budget->holders,
			named(&it->name, json_pack("{sI}", "rss_bytes", it->rss_bytes))));
}

static json_t *runtime_json(const struct runtime_dump *dump)
{
	static const char *const roles[ROLE_COUNT] = { "test", "program", "idle" };

	return json_pack("{si ss? so so}", "pid", dump->pid, "runtime", dump->runtime,
		"notes", ARRAY_OF(it, &dump->notes, json_string(*it)),
		"threads", ARRAY_OF(it, &dump->threads, json_pack("{so sI ss ss? ss? so}",
			"tid", number_if(it->tid, it->tid), "count", (json_int_t)it->count,
			"role", roles[it->role], "name", it->name, "doing", it->doing,
			"stack", stack_json(it->stack))));
}

static json_t *link_json(const struct wait_link *link)
{
	static const char *const kinds[] = { "nobody", "stopped", "child", "pipe_data", "pipe_room",
		"socket", "lock" };

	return named(&link->waiter, json_pack("{ss so so?}", "waits_for", kinds[link->kind],
		"what", json_text(link->what),
		"holder", !link->holder_pid ? nullptr :
			named(&link->holder, json_pack("{sb}", "outside", link->outside))));
}

json_t *hang_json(const struct hang *hang)
{
	static const char *const states[STATE_COUNT + 1] = {
		[STATE_ASLEEP] = "sleeping", [STATE_STOPPED] = "stopped", [STATE_IO] = "in disk I/O",
		[STATE_WAITING] = "runnable", [STATE_RUNNING] = "running",
	};

	return !hang->kind ? json_null() : json_pack("{ss sI so so so? so}",
		"kind", hang->kind, "omitted", hang->omitted,
		"chain", ARRAY_OF(it, &hang->chain, link_json(it)),
		"runtimes", ARRAY_OF(it, &hang->runtimes, runtime_json(it)),
		"polling", !hang->polling.wakeups ? nullptr : json_pack("{sI so}",
			"wakeups", hang->polling.wakeups,
			"commands", ARRAY_OF(it, &hang->polling, json_pack("{so sI}",
				"comm", json_text_sized(it->comm, COMM_SIZE), "count", it->count))),
		"threads", ARRAY_OF(it, &hang->threads, json_pack("{si si so so sb ss? so so? so}",
			"pid", it->seen.pid, "tid", it->seen.tid,
			"comm", json_text_sized(it->seen.comm, COMM_SIZE),
			"script", script_json(it->script), "polls", it->polls,
			"state", states[it->seen.state], "waits_on", json_text(it->waits_on),
			"peer", !it->has_peer ? nullptr : json_pack("{so so}",
				"pid", pid_json(&it->peer), "comm", comm_json(&it->peer)),
			"stack", stack_json(it->stack))));
}

json_t *starvation_json(const struct starvation *waits)
{
	return !waits ? json_null() : json_pack("{so sI sI ss? sI sI so sI so}",
		"culprits", ARRAY_OF(it, &waits->culprits, json_pack("{so so ss? sI}",
			"comm", comm_json(&it->name), "pid", pid_json(&it->name),
			"cgroup", it->cgroup, "ns", it->ns)),
		"self_ns", waits->self_ns,
		"throttled_ns", waits->throttled_ns, "throttled_by", waits->throttled_by,
		"idle_ns", waits->idle_ns, "other_ns", waits->other_ns,
		"steal_ns", number_if(waits->steal_ns >= 0, waits->steal_ns),
		"worst_ns", waits->worst_ns,
		"histogram", ARRAY_OF(it, &waits->histogram,
			json_pack("{sI sI}", "below_ns", it->below_ns, "count", it->count)));
}

static json_t *sentences_json(const struct sentences *sentences)
{
	return ARRAY_OF(it, &sentences->list, json_string(*it));
}

json_t *wall_split_json(const uint64_t *state_ns)
{
	return json_pack("{sI sI sI sI}",
		"running_ns", state_ns[STATE_RUNNING], "waiting_ns", state_ns[STATE_WAITING],
		"io_ns", state_ns[STATE_IO],
		"blocked_ns", state_ns[STATE_ASLEEP] + state_ns[STATE_STOPPED]);
}

static void put_usage(json_t *json, const struct span_usage *usage)
{
	if (usage->has_memory)
		json_put(json, "memory", json_pack("{sI so? so}", "peak_bytes", usage->peak_bytes,
			"retained_bytes", usage->has_retained ? json_integer(usage->retained_bytes) : nullptr,
			"children_bytes", number_if(usage->has_children, usage->children_bytes)));
	for (int i = 0; i < LEVEL_COUNT; i++)
		if (usage->known[i])
			json_put(json, resource_classes[counter_classes[i].kind].plural,
				json_pack("{sI sI}",
					counter_classes[i].made_key, (json_int_t)usage->counts[i].made,
					"peak", (json_int_t)usage->counts[i].peak));
	if (usage->overlapped)
		json_put(json, "overlapped", json_true());
}

json_t *span_json(const struct span_record *span, struct listing listing)
{
	const struct diagnosis *diagnosis = span->diagnosis;
	const struct leaks clean = { .kinds = span->check.kinds, .excused = span->check.excused,
				     .checks_gauges = span->check.gauges };
	json_t *json = json_pack("{ss sI so si sI sI so sI sI so sb ss so}",
		"name", span->name, "id", span->id, "parent", number_if(span->parent, span->parent),
		"pid", span->pid, "start_ns", span->start_ns, "wall_ns", span->wall_ns,
		"wall_split", wall_split_json(span->state_ns),
		"cpu_ns", span->cpu_ns, "wait_ns", span->wait_ns,
		"window_ns", number_if(span->window_ns, span->window_ns), "retries", span->retries,
		"verdict", span->deferred ? "deferred" : verdict_name(span->verdict),
		"leaks", leaks_json(span->leaks ?: span->check.done ? &clean : nullptr, listing));

	json_put(json, "counters", counters_json(&span->counters, span->counted));
	if (diagnosis)
		json_object_update_new(json, json_pack("{so so so so}",
			"budget", budget_json(&diagnosis->budget), "hang", hang_json(&diagnosis->hang),
			"starvation", starvation_json(diagnosis->starvation),
			"unmeasured", sentences_json(&diagnosis->unmeasured)));
	if (diagnosis)
		shortages_put_json(json, diagnosis->shortages);
	if (span->reclaim_cpu_ns)
		json_put(json, "reclaim_cpu_ns", number_if(true, span->reclaim_cpu_ns));
	if (span->command_exit >= 0)
		json_put(json, "command_exit", json_integer(span->command_exit));
	if (span->rss_bytes)
		json_put(json, "rss_bytes", json_integer((json_int_t)span->rss_bytes));
	put_usage(json, &span->usage);
	if (span->skipped)
		json_put(json, "skipped", json_true());
	if (span->unfinished)
		json_put(json, "unfinished", json_true());
	if (span->note)
		json_put(json, "note", json_string(span->note));
	return json;
}

static json_t *process_json(const struct process_row *row, bool with_fds, unsigned counted)
{
	if (row->count)
		return json_pack("{sn sI sI sI so}", "pid", "count", row->count,
			"cpu_ns", row->cpu_ns, "wait_ns", row->wait_ns,
			"counters", counters_json(&row->counters, counted));
	return named(&row->name, json_pack("{ss* si sI sI so si sI sI so so so}",
		"args", row->args, "ppid", row->ppid,
		"cpu_ns", row->cpu_ns, "wait_ns", row->wait_ns,
		"fds", number_if(with_fds, row->fds), "threads", row->threads,
		"rss_bytes", row->rss_bytes, "start_ns", row->start_ns,
		"end_ns", number_if(row->exit >= 0, row->end_ns),
		"exit", number_if(row->exit >= 0, row->exit),
		"counters", counters_json(&row->counters, counted)));
}

static json_t *command_json(const struct command_total *total, unsigned counted)
{
	return json_pack("{so sI sI sI so so}",
		"comm", json_text_sized(total->is_rest ? nullptr : total->comm, COMM_SIZE),
		"count", total->count, "cpu_ns", total->cpu_ns, "wait_ns", total->wait_ns,
		"rss_bytes", number_if(!total->is_rest, total->rss_bytes),
		"counters", counters_json(&total->counters, counted));
}

static json_t *death_json(const struct death *death)
{
	static const char *const causes[CAUSE_COUNT] = {
		[CAUSE_KERNEL] = "kernel", [CAUSE_OOM] = "oom", [CAUSE_ITSELF] = "itself",
		[CAUSE_MEMBER] = "member", [CAUSE_OUTSIDER] = "outsider", [CAUSE_BURSAR] = "bursar",
	};

	return named(&death->name, json_pack("{si ss? ss? so? sb sI so}",
		"signal", death->signal, "signal_name", sigabbrev_np(death->signal),
		"sent_by", causes[death->cause],
		"sender", death->sender.pid ? named(&death->sender, json_object()) : nullptr,
		"explains", death->explains, "at_ns", death->at_ns,
		"stack", stack_json(death->stack)));
}

static json_t *gate_json(const struct resident_gate *gate)
{
	return json_pack("{so sI so sI sI}", "text", json_text(gate->text),
		"baseline", gate->baseline, "bytes", number_if(gate->mappings, gate->bytes),
		"mappings", gate->mappings, "tolerance", gate->tolerance);
}

static json_t *measure_json(const struct scenario *scenario, const struct measure *measure)
{
	int64_t baseline = measure->samples[0], final = measure->samples[scenario->taken - 1];
	json_t *samples = json_array();

	for (size_t i = 0; i < scenario->taken; i++)
		json_array_append_new(samples, json_integer(measure->samples[i]));
	return json_pack("{so sI sI sI sI ss? so}", "name", json_text(measure->gauge.name),
		"baseline", baseline, "final", final, "growth", final - baseline,
		"tolerance", measure->gauge.tolerance,
		"trend", scenario->note ? nullptr : trend_name(measure->trend), "samples", samples);
}

json_t *scenarios_json(const struct scenario *scenarios, size_t count)
{
	json_t *list = json_array();

	for (const struct scenario *it = scenarios; count--; it++)
		json_array_append_new(list, json_pack("{so ss sI sI sI so so so}",
			"name", json_text(it->name),
			"verdict", verdict_name(judge_findings(it->findings, 0).verdict),
			"warmup", it->warmup, "iterations", it->iterations, "wall_ns", it->wall_ns,
			"measures", ARRAY_OF(measure, &it->measures, measure_json(it, measure)),
			"heap", heap_json(&it->heap), "note", json_text(it->note)));
	return json_pack("{so}", "scenarios", list);
}

#define SERIES(key) #key, ARRAY_OF(it, &report->timeline, number_if(true, it->key))

/* What only the report of a job has, apart from its spans. */
static json_t *job_json(const struct report *report)
{
	const struct books *books = &report->books;
	const struct tally *levels = books->levels;
	const struct diagnosis *diagnosis = report->diagnosis;
	bool fds = report->fd_source, whole = report->parts == PARTS_WHOLE;
	const uint64_t *omitted = report->omitted_deaths;
	struct utsname system;

	uname(&system);

	json_t *json = json_pack("{s{ss so si ss? sb sb} so so so sI so sI sI s{sI}"
			 " so? so so so so? sI}",
		"host", "bursar", BURSAR_VERSION, "kernel", json_text(system.release),
			"cpus", report->cpus, "fd_source", report->fd_source,
			"cpu_includes_steal", report->cpu_includes.steal,
			"cpu_includes_interrupts", report->cpu_includes.interrupts,
		"budget", budget_json(&diagnosis->budget),
		"hang", hang_json(&diagnosis->hang),
		"wall_split", wall_split_json(books->state_ns),
		"stopped_ns", books->state_ns[STATE_STOPPED],
		"longest_stall_ns", number_if(report->longest_stall_ns >= 0, report->longest_stall_ns),
		"cpu_ns", books->cpu_ns,
		"wait_ns", books->wait_ns,
		"rss", "peak_bytes", books->rss_peak_bytes,
		"processes", whole ? ARRAY_OF(it, &report->processes,
			process_json(it, fds, books->counted)) : nullptr,
		"leftovers", ARRAY_OF(it, &report->leftovers, named(&it->name, json_pack("{ss ss so}",
			"state", "alive", "action", it->text, "holds", sentences_json(&it->holds)))),
		"released", ARRAY_OF(it, &report->released,
			named(&it->name, json_pack("{ss}", "rule", it->text))),
		"starvation", starvation_json(diagnosis->starvation),
		"timeline", !whole ? nullptr : json_pack("{so so so so? so so}",
			SERIES(t_ns), SERIES(cpu_ns), SERIES(wait_ns),
			"fds", fds ? ARRAY_OF(it, &report->timeline, number_if(true, it->fds)) : nullptr,
			SERIES(threads), SERIES(rss_bytes)),
		"lost_events", report->lost_events);

	json_put(json, "counters", counters_json(&books->counters, books->counted));
	json_put(json, "reclaim_cpu_ns", number_if(true, books->stalls.ns[STALL_RECLAIM_CPU]));
	shortages_put_json(json, diagnosis->shortages);
	if (whole)
		json_object_update_new(json, json_pack("{so so so*}",
			"commands", ARRAY_OF(it, &report->commands, command_json(it, books->counted)),
			"deaths", ARRAY_OF(it, &report->deaths, death_json(it)),
			"deaths_omitted", !omitted[false] && !omitted[true] ? nullptr :
				json_pack("{sI sI}", "explaining", omitted[true], "other", omitted[false])));
	for (int i = 0; i < LEVEL_COUNT; i++) {
		const struct counter_class *counter = &counter_classes[i];
		bool known = fds || i != LEVEL_FDS;

		json_put(json, resource_classes[counter->kind].plural, json_pack("{so so* so}",
			counter->made_key, number_if(known, levels[i].made),
			"closed", i == LEVEL_FDS ? number_if(fds, books->fds_closed) : nullptr,
			"peak", number_if(known, levels[i].peak)));
	}
	return json;
}
/* clang-format on */

struct span_rows {
	struct listing listing;
	const struct span_record *chosen[];
};

static json_t *span_row(const void *context, size_t index)
{
	const struct span_rows *rows = context;

	return span_json(rows->chosen[index], rows->listing);
}

/* Spans that are not ok have the first claim on the room. */
static void put_spans(json_t *json, const struct report *report, struct listing listing)
{
	size_t count = MIN(report->spans.count, listing.most), listed = 0, failed = 0, windows = 0;
	size_t size = sizeof(struct span_rows) + count * sizeof(void *);
	size_t omitted[2] = { report->omitted_spans[0], report->omitted_spans[1] };
	auto_free struct span_rows *rows = must(malloc(size));

	vec_foreach(span, &report->spans)
		failed += span->verdict != VERDICT_OK && failed < count;

	size_t room[2] = { count - failed, failed };

	vec_foreach(span, &report->spans) {
		bool is_failed = span->verdict != VERDICT_OK;

		if (room[is_failed]) {
			room[is_failed]--;
			rows->chosen[listed++] = span;
		} else {
			omitted[is_failed]++;
			windows += span->window_ns != 0;
		}
	}
	rows->listing = listing;
	json_put(json, "spans", lazy_list(listed, span_row, rows, size));
	if (omitted[0] || omitted[1])
		json_put(json, "spans_omitted",
			 json_pack("{sI sI sI}", "ok", omitted[0], "failed", omitted[1], "windows",
				   windows));
}

static json_t *listed_report_json(struct report *report, size_t most)
{
	static const char *const lost[] = { "budget",	 "wall_split", "cpu_ns", "wait_ns",
					    "fds",	 "threads",    "procs",	 "rss",
					    "processes", "starvation", "spans",	 "lost_events" };
	static const char *const not_in_check[] = { "started_unix_ns", "command_exit",
						    "interrupted" };
	struct listing listing = { most, report->stacks = report->stacks ?: json_object() };
	uint64_t started = report->started_unix_ns;
	json_t *json = json_pack(
		"{si ss ss so ss si so so so sI}", "schema", 1, "kind", report->kind, "name",
		report->name, "started_unix_ns", number_if(started, started), "verdict",
		verdict_name(report->judgement.verdict), "exit_status",
		report->judgement.exit_status, "command_exit",
		number_if(report->command_exit >= 0, report->command_exit), "interrupted",
		number_if(report->interrupted, report->interrupted), "unmeasured",
		sentences_json(&report->diagnosis->unmeasured), "wall_ns", report->books.wall_ns);

	for (size_t i = 0; i < ARRAY_SIZE(lost) && report->parts == PARTS_LOST; i++)
		json_put(json, lost[i], json_null());
	for (size_t i = 0; i < ARRAY_SIZE(not_in_check) && report->parts == PARTS_CHECK; i++)
		json_object_del(json, not_in_check[i]);
	if (report->parts >= PARTS_LIGHT)
		json_object_update_new(json, job_json(report));
	if (report->parts != PARTS_SOAK)
		json_put(json, "leaks", leaks_json(report->leaks, listing));
	if (report->parts >= PARTS_LIGHT)
		put_spans(json, report, listing);
	if (report->known.count)
		json_put(json, "known", ARRAY_OF(it, &report->known, known_json(*it)));
	if (report->parts == PARTS_CHECK)
		json_put(json, "resident", ARRAY_OF(it, &report->resident, gate_json(it)));
	if (report->parts == PARTS_SOAK || report->soak.list.count)
		json_put(json, "soak",
			 scenarios_json(report->soak.list.items, report->soak.list.count));
	return json;
}

json_t *report_json(struct report *report)
{
	return listed_report_json(report, SIZE_MAX);
}

static char *text_with(struct report *report, size_t rows)
{
	json_auto_t *json = listed_report_json(report, rows);
	char *text;
	FILE *out = open_text(&text);

	json_print_compact(out, json);
	fclose(out);
	return text;
}

/* The number of rows doubles until the text is complete or too long. */
char *report_text(struct report *report, size_t most)
{
	char *text = text_with(report, 0);

	for (size_t rows = 16;; rows *= 2) {
		auto_free char *longer = text_with(report, rows);

		if (strlen(longer) > most || !strcmp(longer, text))
			return text;
		free(text);
		text = take(longer);
	}
}

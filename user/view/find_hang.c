/* What the threads were doing when time ran out, the one that most likely explains it first. */
#include "view/fields.h"
#include "view/figures.h"
#include "view/findings.h"
#include "view/frames.h"
#include "view/groups.h"
#include "view/phrases.h"

#define NAMED_MAX 5
#define THREAD_GROUPS_BRIEF 5
/* Of a thread that is not the likely cause, and has no line of source to show. */
#define BYSTANDER_FRAMES 3

enum rank {
	RANK_TEST,
	RANK_ACTIVE, /* running, or stopped */
	RANK_PROGRAM,
	RANK_PARENT, /* only waits for a child */
	RANK_POOL,   /* a further thread on a futex, with no line of source */
	RANK_IDLE,
	RANK_COUNT,
};

static json_t *row_with(const json_t *rows, const char *key, double value)
{
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row)
		if (value > 0 && number(row, key) == value)
			return row;
	return nullptr;
}

const json_t *runtime_threads(const json_t *hang, double pid)
{
	const json_t *threads = field(row_with(field(hang, "runtimes"), "pid", pid), "threads");

	return json_array_size(threads) ? threads : nullptr;
}

static bool waits_on(const json_t *thread, const char *start)
{
	return !strncmp(text_or(thread, "waits_on", ""), start, strlen(start));
}

static bool has_hung_child(const json_t *subject, double pid)
{
	const json_t *process;
	size_t i;

	json_array_foreach(field(subject, "processes"), i, process)
		if (number(process, "ppid") == pid &&
		    row_with(field(field(subject, "hang"), "threads"), "pid",
			     number(process, "pid")))
			return true;
	return false;
}

static enum rank rank_of(const json_t *subject, const json_t *thread)
{
	if (text_is(thread, "role", "test"))
		return RANK_TEST;
	if (text_is(thread, "role", "idle"))
		return RANK_IDLE;
	if (text_is(thread, "state", "running") || text_is(thread, "state", "stopped"))
		return RANK_ACTIVE;
	if (waits_on(thread, "a futex"))
		return field(thread, "role") || number(thread, "tid") == number(thread, "pid") ||
				       users_frame(field(thread, "stack"))
			       ? RANK_PROGRAM
			       : RANK_POOL;
	if (waits_on(thread, "a child") || has_hung_child(subject, number(thread, "pid")))
		return RANK_PARENT;
	return RANK_PROGRAM;
}

/* A runtime's thread, with what the kernel knows of it. */
static json_t *merge_thread(const json_t *subject, const json_t *runtime, json_t *thread)
{
	const json_t *natives = field(field(subject, "hang"), "threads");
	double pid = number(runtime, "pid"), tid = number(thread, "tid");
	json_t *by = field(field(subject, "budget"), "by");
	/* A limit on CPU lists no threads but the one that passed it. */
	json_t *native = row_with(natives, "tid", tid)
				 ?: tid > 0 && number(by, "tid") == tid ? by
									: nullptr;
	json_t *process = row_with(field(subject, "processes"), "pid", pid) ?: row_with(natives, "pid", pid) ?: number(by, "pid") == pid ? by : nullptr;
	json_t *row = native ? json_copy(native) : json_object(), *stack = field(native, "stack");

	json_object_update(row, thread);
	json_object_set(row, "pid", field(runtime, "pid"));
	if (native && native == by)
		json_object_set_new(row, "state", json_string("running"));
	if (stack && (!json_array_size(field(thread, "stack")) || is_in_extension(stack)))
		json_object_set(row, "stack", stack);
	/* The process's name, since a pool's threads differ only in their own. */
	json_object_set(row, "comm", field(process, "comm") ?: json_null());
	json_object_set(row, "script", field(process, "script") ?: json_null());
	return row;
}

/* Goroutines have none, and stand for all the threads that run them. */
static bool has_tids(const json_t *threads)
{
	const json_t *thread;
	size_t i;

	json_array_foreach(threads, i, thread)
		if (number(thread, "tid") > 0)
			return true;
	return false;
}

/* Fills one list of threads for each rank. */
static void rank_threads(const json_t *subject, json_t *ranks[RANK_COUNT])
{
	const json_t *hang = field(subject, "hang"), *runtime;
	json_t *thread;
	size_t i, j;

	json_array_foreach(field(hang, "runtimes"), i, runtime)
		json_array_foreach(field(runtime, "threads"), j, thread) {
			json_t *row = merge_thread(subject, runtime, thread);

			json_array_append_new(ranks[rank_of(subject, row)], row);
		}
	json_array_foreach(field(hang, "threads"), i, thread) {
		const json_t *known = runtime_threads(hang, number(thread, "pid"));
		enum rank rank = rank_of(subject, thread);

		if (row_with(known, "tid", number(thread, "tid")))
			continue;
		if (!known || text_is(thread, "state", "stopped") ||
		    (has_tids(known) && rank == RANK_ACTIVE))
			json_array_append_new(ranks[rank], json_copy(thread));
		else if (has_tids(known))
			json_array_append_new(ranks[RANK_IDLE], json_copy(thread));
	}
}

/* Some things that a thread waits on are doings: "reading pipe:[12]". */
static const char *lead_in(const char *awaited)
{
	size_t word = strcspn(awaited, " ");

	if (!word)
		return "";
	return word > 3 && word < strlen(awaited) && !strncmp(awaited + word - 3, "ing", 3)
		       ? ", "
		       : ", waits on ";
}

static char *phrase_doing(const json_t *thread)
{
	const char *doing = text_or(thread, "doing", nullptr);
	const char *awaited = text_or(thread, "waits_on", "");
	/* The kernel names the file or the socket, which a runtime does not. */
	bool names_fd = strstr(awaited, "(fd ");

	if (doing && !names_fd && !text_is(thread, "state", "stopped"))
		return format_string("%s", doing);
	return format_string("%s%s%s", text_or(thread, "state", *awaited ? "sleeping" : ""),
			     lead_in(awaited), awaited);
}

static char *phrase_who(const json_t *thread)
{
	if (!text_or(thread, "name", nullptr))
		return phrase_thread(thread);

	auto_free char *owner = phrase_process(thread);

	return format_string("\"%s\" of %s", text_or(thread, "name", ""), owner);
}

static void tell_threads(struct findings *findings, const struct group *group, bool is_first)
{
	json_t *first = group->rows.items[0];
	const json_t *peer = field(first, "peer");
	auto_free char *who = phrase_who(first);
	const char *doing = text_or(first, "said", "");
	auto_free char *others =
		format_string(" and %s like it", say_many(group->weight - 1, "thread").text);
	struct finding *finding =
		findings_add(findings, TOPIC_HANG,
			     format_string("Thread %s%s%s%s", who, group->weight > 1 ? others : "",
					   *doing ? ": " : "", doing));

	finding->row = json_incref(first);
	finding->stack = field(first, "stack");
	if (!is_first && !users_frame(finding->stack))
		finding->frames = waits_on(first, "a child") ? 0 : BYSTANDER_FRAMES;
	if (json_is_object(peer)) {
		auto_free char *name = phrase_process(peer);

		finding_add_detail(finding, format_string("the other end is %s", name));
	}
}

static bool is_runtimes_own(const json_t *hang, const json_t *thread)
{
	const json_t *known = runtime_threads(hang, number(thread, "pid"));
	const json_t *same = row_with(known, "tid", number(thread, "tid"));

	return known && (!same || text_is(same, "role", "idle"));
}

/* With the programs that it started, or else with the threads that woke. */
static void find_polling(struct findings *findings, const json_t *hang)
{
	const json_t *polling = field(hang, "polling"), *commands = field(polling, "commands"),
		     *row;
	auto_free char *with = nullptr;
	size_t i, named = 0;

	json_array_foreach(json_array_size(commands) ? commands : field(hang, "threads"), i, row) {
		/* A runtime's own timers wake its threads, whatever the program does. */
		bool polls = json_is_true(field(row, "polls")) && !is_runtimes_own(hang, row);

		if (!(has_number(row, "count") || polls) || ++named > NAMED_MAX)
			continue;

		auto_free char *before = with;
		auto_free char *name =
			has_number(row, "count")
				? format_string("%s %s", text_or(row, "comm", "?"),
						say_many(number(row, "count"), "time").text)
				: phrase_thread(row);

		with = before ? format_string("%s, %s", before, name) : take(name);
	}
	if (with && json_array_size(commands))
		findings_add(
			findings, TOPIC_HANG,
			format_string("It polls: since its last progress it started %s.", with));
	else if (with)
		findings_add(findings, TOPIC_HANG,
			     format_string("It polls: since its last progress it woke %s, in %s.",
					   say_many(number(polling, "wakeups"), "time").text,
					   with));
}

static void tell_notes(struct findings *findings, const json_t *runtime, size_t *told)
{
	const json_t *note;
	size_t i;

	json_array_foreach(field(runtime, "notes"), i, note)
		if (json_is_string(note) && ++*told <= findings->most)
			findings_add(findings, TOPIC_HANG,
				     format_string("In %s (pid %.0f): %s",
						   text_or(runtime, "runtime", "a runtime"),
						   number(runtime, "pid"),
						   json_string_value(note)));
}

/* In the order of each process's best thread. */
static void find_notes(struct findings *findings, const json_t *hang, json_t *ranks[RANK_COUNT])
{
	const json_t *runtime;
	size_t i, told = 0;

	for (int rank = 0; rank <= RANK_COUNT; rank++)
		json_array_foreach(field(hang, "runtimes"), i, runtime) {
			int best = 0;

			while (best < RANK_COUNT &&
			       !row_with(ranks[best], "pid", number(runtime, "pid")))
				best++;
			if (best == rank)
				tell_notes(findings, runtime, &told);
		}
}

static void find_threads(struct findings *findings, json_t *ranks[RANK_COUNT], double more)
{
	static const char *const alike[] = { "comm", "script", "said", nullptr };
	json_t *row;
	size_t i, told = 0,
		  most = findings->most > FINDINGS_BRIEF ? findings->most : THREAD_GROUPS_BRIEF;
	double idle = 0;

	for (int rank = 0; rank < RANK_COUNT; rank++) {
		json_array_foreach(ranks[rank], i, row) {
			auto_free char *doing = phrase_doing(row);

			json_object_set_new(row, "said", json_string(doing));
		}

		auto_groups struct groups groups = group_rows_in_order(ranks[rank], alike, "count");
		/* If every thread looks idle, one of them is still the cause. */
		bool folded = rank == RANK_IDLE && told;

		vec_foreach(group, &groups.list) {
			if (!folded && told < most)
				tell_threads(findings, group, !told++);
			else
				*(rank == RANK_IDLE ? &idle : &more) += group->weight;
		}
	}
	if (more > 0 || idle > 0)
		findings_add(findings, TOPIC_HANG,
			     format_string("And %s%s%s.",
					   more > 0 ? say_many(more, "more thread").text : "",
					   more > 0 && idle > 0 ? " and " : "",
					   idle > 0 ? say_many(idle, "idle thread").text : ""));
}

/* The list of threads is cut, but a runtime may have told of those that it lacks. */
static double unlisted_threads(const json_t *hang)
{
	const json_t *runtime, *thread;
	double count = number(hang, "omitted");
	size_t i, j;

	json_array_foreach(field(hang, "runtimes"), i, runtime)
		json_array_foreach(field(runtime, "threads"), j, thread)
			count -= count > 0 && has_tids(field(runtime, "threads")) &&
				 !row_with(field(hang, "threads"), "tid", number(thread, "tid"));
	return count;
}

void find_hang(struct findings *findings, const json_t *subject)
{
	static const char *const diagnoses[][2] = {
		{ "hang", "A hang: it was asleep, not short of CPU." },
		{ "loop", "A loop, or too much work: it was still running." },
		{ "starvation", "Starvation: it was ready to run, but waited for a CPU." },
		{ "memory", "Starvation: it was paging, for want of memory." },
		{ "disk", "No hang: it was waiting for I/O." },
	};
	const json_t *hang = field(subject, "hang");
	json_t *ranks[RANK_COUNT];

	if (!json_is_object(hang))
		return;
	for (int rank = 0; rank < RANK_COUNT; rank++)
		ranks[rank] = json_array();
	rank_threads(subject, ranks);
	for (size_t i = 0; i < ARRAY_SIZE(diagnoses); i++)
		if (text_is(hang, "kind", diagnoses[i][0]))
			findings_add(findings, TOPIC_HANG, format_string("%s", diagnoses[i][1]));
	find_polling(findings, hang);
	find_chain(findings, hang);
	find_notes(findings, hang, ranks);
	find_threads(findings, ranks, unlisted_threads(hang));
	for (int rank = 0; rank < RANK_COUNT; rank++)
		json_decref(ranks[rank]);
}

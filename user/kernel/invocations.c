#include "kernel/invocations.h"

#include <search.h>
#include <string.h>
#include <sys/queue.h>

#include "base/procfs.h"
#include "base/script.h"
#include "base/worker.h"
#include "kernel/internal.h"
#include "kernel/members.h"

/* More execs than the ring can hold, so that no record in it refers to what is forgotten. */
#define GENERATION 16384

struct invocation {
	uint32_t id;
	uint64_t used; /* the last generation in which it was made, or a process had it */
	char *script, *line;
};

/* A process that was adopted made its exec unseen, so a worker reads its arguments from /proc. */
struct reading {
	struct invocations *invocations; /* nullptr once that is freed */
	struct proc proc;
	bool keep_all;
	char *bytes;
	size_t length;
	LIST_ENTRY(reading) link;
};

struct invocations {
	struct engine *engine;
	void *tree;
	VEC(struct invocation *) all;
	uint64_t generation, added;
	LIST_HEAD(, reading) readings;
};

static int by_id(const void *a, const void *b)
{
	return ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

static struct invocation *find(struct invocations *invocations, uint32_t id)
{
	struct invocation **found = tfind(&id, &invocations->tree, by_id);

	return found ? *found : nullptr;
}

static void invocation_free(void *pointer)
{
	struct invocation *invocation = pointer;

	free(invocation->script);
	free(invocation->line);
	free(invocation);
}

static void add(struct invocations *invocations, uint32_t id, const char *bytes, size_t length,
		bool keep_all, bool cut)
{
	auto_free char **argv = arguments_split(bytes, length);
	auto_free char *script = script_of(argv);
	auto_free char *line = keep_all && length ? command_line(argv) : nullptr;

	invocations->added++;
	if ((!script && !line) || find(invocations, id))
		return;

	struct invocation *invocation = must(malloc(sizeof(*invocation)));

	*invocation =
		(struct invocation){ id, invocations->generation, take(script),
				     line && cut ? format_string("%s ...", line) : take(line) };
	must(tsearch(invocation, &invocations->tree, by_id));
	*vec_push(&invocations->all) = invocation;
}

static void read_arguments(void *context)
{
	struct reading *reading = context;
	auto_close int dir = procfs_open((pid_t)reading->proc.pid);

	reading->bytes = dir < 0 ? nullptr : procfs_read(dir, "cmdline", &reading->length);
}

static void on_read(void *context)
{
	auto_free struct reading *reading = context;
	auto_free char *bytes = reading->bytes;

	if (!reading->invocations)
		return;
	LIST_REMOVE(reading, link);

	struct proc latest = proc_latest(reading->invocations->engine, &reading->proc);

	/* Otherwise the arguments may be those of another process, or of a later exec. */
	if (bytes && proc_is_alive(&latest) && latest.invocation == reading->proc.invocation)
		add(reading->invocations, latest.invocation, bytes, reading->length,
		    reading->keep_all, false);
}

void invocations_learn(struct invocations *invocations, const struct event_head *head)
{
	const struct arguments_event *event = (const void *)head;
	const struct proc *proc = &((const struct proc_event *)head)->proc;

	if (head->type == EVENT_ARGUMENTS)
		add(invocations, event->id, event->names.bytes, event->names.length,
		    event->keep_all, event->names.cut);
	if (head->type != EVENT_EXEC || proc->flags & PROC_EXECED)
		return;

	struct reading *reading = must(malloc(sizeof(*reading)));
	uint32_t flags = invocations->engine->accounts[proc->account].flags;

	*reading =
		(struct reading){ invocations, *proc, .keep_all = flags & ACCOUNT_ALL_ARGUMENTS };
	LIST_INSERT_HEAD(&invocations->readings, reading, link);
	work_start(WORK_LOCATE, proc->uid, read_arguments, on_read, reading);
}

const char *invocation_script(struct engine *engine, uint32_t id)
{
	const struct invocation *invocation = find(engine->invocations, id);

	return invocation ? invocation->script : nullptr;
}

const char *invocation_line(struct engine *engine, uint32_t id)
{
	const struct invocation *invocation = find(engine->invocations, id);

	return invocation ? invocation->line : nullptr;
}

void invocations_trim(struct invocations *invocations)
{
	size_t kept = 0;

	if (invocations->added < GENERATION)
		return;
	invocations->added = 0;
	invocations->generation++;
	for_each_proc_in(proc, invocations->engine, 0) {
		struct invocation *invocation = find(invocations, proc->invocation);

		if (invocation)
			invocation->used = invocations->generation;
	}
	vec_foreach(at, &invocations->all) {
		if ((*at)->used + 1 >= invocations->generation) {
			invocations->all.items[kept++] = *at;
		} else {
			tdelete(*at, &invocations->tree, by_id);
			invocation_free(*at);
		}
	}
	invocations->all.count = kept;
}

struct invocations *invocations_new(struct engine *engine)
{
	struct invocations *invocations = must(calloc(1, sizeof(*invocations)));

	invocations->engine = engine;
	return invocations;
}

void invocations_free(struct invocations *invocations)
{
	struct reading *reading;

	LIST_FOREACH(reading, &invocations->readings, link)
		reading->invocations = nullptr;
	tdestroy(invocations->tree, invocation_free);
	vec_free(&invocations->all);
	free(invocations);
}

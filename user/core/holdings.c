#include "core/holdings.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"
#include "leaks/wording.h"

#define PIDFS_MAGIC 0x50494446

static char *copy_of(const char *text)
{
	return text ? must(strdup(text)) : NULL;
}

static struct held *add(struct holdings *holdings, struct held item, const struct origin *origin,
			uint64_t now, uint64_t exe)
{
	struct engine *engine = holdings->core->engine;

	if (holdings->list.count >= HOLDINGS_MAX) {
		holdings->dropped++;
		return NULL;
	}
	item.made_in = origin->made_in;
	item.age_ns = origin->made_in && now > origin->time ? now - origin->time : 0;
	item.stack =
		item.hidden ? NULL : core_stack(holdings->core, holdings->viewer, origin->stack);
	item.exe = copy_of(catalog_file_path(engine, exe));

	struct held *held = vec_push(&holdings->list);

	*held = item;
	return held;
}

/* As /proc/PID/fd would show it, but for a socket. */
static char *path_of(const struct held_event *event)
{
	const struct names *names = &event->names;

	if (event->magic == SOCKFS_MAGIC && event->head.type == EVENT_FD)
		return socket_wording(&event->socket, names->bytes, names->length);
	if (event->magic == PIPEFS_MAGIC)
		return format_string("pipe:[%llu]", event->inode);
	if (event->magic == PIDFS_MAGIC)
		return copy_of("anon_inode:[pidfd]");
	if (event->magic == NSFS_MAGIC)
		return format_string("anon_inode:[namespace]");
	if (event->magic == ANON_INODE_FS_MAGIC)
		return format_string("anon_inode:%.*s", (int)names->length, names->bytes);
	return names_join(names->bytes, names->length, names->cut);
}

static void add_record(struct holdings *holdings, const struct held_event *event,
		       enum leak_kind kind)
{
	struct held item = { .kind = kind,
			     .pid = event->pid,
			     .number = event->number,
			     .hidden = !may_see(holdings->viewer, event->uid) };
	struct held *held = add(holdings, item, &event->origin, event->time, event->exe);

	if (!held)
		return;
	memcpy(held->comm, event->comm, COMM_SIZE);
	if (kind == LEAK_THREADS)
		return;
	held->path = path_of(event);
	held->mode = event->mode;
	held->cloexec = event->cloexec;
	held->parent_exe = copy_of(catalog_file_path(holdings->core->engine, event->maker_exe));
	if (kind == LEAK_MAPS)
		held->bytes = event->mapping.end - event->mapping.start;
	else if (event->magic == SOCKFS_MAGIC)
		held->socket = event->socket;
}

/* The connection of a span, or of any other client. */
static bool is_link_to_us(const struct held_event *event)
{
	return event->magic == SOCKFS_MAGIC && event->socket.family == AF_UNIX &&
	       event->socket.peer_pid == (uint32_t)getpid();
}

void holdings_add_event(void *holdings, const struct event_head *event)
{
	if (event->type == EVENT_FD && !is_link_to_us((const void *)event))
		add_record(holdings, (const void *)event, LEAK_FDS);
	else if (event->type == EVENT_MAPPING)
		add_record(holdings, (const void *)event, LEAK_MAPS);
	else if (event->type == EVENT_THREAD)
		add_record(holdings, (const void *)event, LEAK_THREADS);
	else if (event->type == EVENT_ZOMBIE)
		holdings_add_proc(holdings, &((const struct proc_event *)event)->proc, true);
}

void holdings_add_thread(struct holdings *holdings, const struct thread *thread)
{
	const struct proc *proc = proc_of(holdings->core->engine, thread);
	struct held item = { .kind = LEAK_THREADS,
			     .pid = proc->pid,
			     .number = thread->tid,
			     .hidden = !may_see(holdings->viewer, proc->uid) };

	memcpy(item.comm, proc->comm, COMM_SIZE);
	read_comm(item.comm, (pid_t)proc->pid, (pid_t)thread->tid);
	add(holdings, item, &thread->origin, now_ns(), proc->exe);
}

void holdings_add_proc(struct holdings *holdings, const struct proc *proc, bool zombie)
{
	struct held item = { .kind = LEAK_PROCS,
			     .pid = proc->pid,
			     .zombie = zombie,
			     .hidden = !may_see(holdings->viewer, proc->uid) };

	memcpy(item.comm, proc->comm, COMM_SIZE);
	if (!zombie)
		read_comm(item.comm, (pid_t)proc->pid, 0);

	struct held *held = add(holdings, item, &proc->origin, now_ns(), proc->exe);

	if (held)
		held->parent_exe =
			copy_of(catalog_file_path(holdings->core->engine, proc->maker_exe));
}

void holdings_unwind(struct holdings *holdings)
{
	(void)holdings;
}

static json_t *text_unless(bool hidden, const char *text)
{
	return json_text(hidden ? NULL : text);
}

static json_t *item_of(struct core *core, const struct held *held)
{
	bool hidden = held->hidden;
	json_t *item =
		json_pack("{so so so}", "pid", hidden ? json_null() : json_integer(held->pid),
			  "comm", hidden ? json_null() : json_text_sized(held->comm, COMM_SIZE),
			  "exe", text_unless(hidden, held->exe));

	if (held->kind == LEAK_FDS) {
		auto_free char *kind = fd_kind(held->mode, held->path);

		json_object_set_new(item, "fd", json_integer(held->number));
		json_object_set_new(item, "kind", json_text(kind));
		json_object_set_new(item, "cloexec", json_boolean(held->cloexec));
		json_object_set_new(item, "parent_exe", text_unless(hidden, held->parent_exe));
	} else if (held->kind == LEAK_THREADS) {
		json_object_set_new(item, "tid", hidden ? json_null() : json_integer(held->number));
	} else if (held->kind == LEAK_PROCS) {
		json_object_set_new(item, "parent_exe", text_unless(hidden, held->parent_exe));
		json_object_set_new(item, "state", json_string(held->zombie ? "zombie" : "alive"));
	} else {
		json_object_set_new(item, "bytes", json_integer((json_int_t)held->bytes));
	}
	if (held->path)
		json_object_set_new(item, "path", text_unless(hidden, held->path));
	json_object_set_new(item, "age_ns",
			    held->age_ns ? json_integer((json_int_t)held->age_ns) : json_null());
	json_object_set_new(item, "stack", core_frames(core, held->stack));
	return item;
}

json_t *holdings_leaks(struct holdings *holdings, unsigned kinds)
{
	json_t *leaks = json_object();

	for (unsigned kind = 1; kind & LEAK_ALL; kind <<= 1)
		json_object_set_new(leaks, leak_kind_name(kind),
				    kinds & kind ? json_array() : json_null());
	vec_foreach(held, &holdings->list)
		if (kinds & held->kind)
			json_array_append_new(json_object_get(leaks, leak_kind_name(held->kind)),
					      item_of(holdings->core, held));
	json_object_set_new(leaks, "gauges", json_null());
	json_object_set_new(leaks, "excused", json_integer(0));
	return leaks;
}

void holdings_free(struct holdings *holdings)
{
	vec_foreach(held, &holdings->list) {
		stack_put(held->stack);
		free(held->path);
		free(held->exe);
		free(held->parent_exe);
	}
	vec_free(&holdings->list);
	holdings->unwound = holdings->dropped = 0;
}

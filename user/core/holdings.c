#include "core/holdings.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "config/excuse.h"
#include "leaks/wording.h"

#define PIDFS_MAGIC 0x50494446
#define FEW_LEAKS 1000

struct holdings holdings_new(struct core *core, uid_t viewer, const struct options *options)
{
	struct holdings holdings = { core, viewer, .leaks = leaks_for(options) };

	holdings.leaks->defers_long_rules = viewer != ANY_OWNER;
	return holdings;
}

/* What the kernel's records have in common. */
struct holder {
	uint32_t uid, invocation;
	uint64_t exe, maker_exe;
	const struct origin *origin;
	uint64_t now;
};

static void add(struct holdings *holdings, struct resource resource, struct holder holder)
{
	struct engine *engine = holdings->core->engine;
	const struct origin *origin = holder.origin;

	resource.hidden = !may_see(holdings->viewer, holder.uid);
	resource.invocation = holder.invocation;
	resource.exe = catalog_file_path(engine, holder.exe);
	resource.script = invocation_script(engine, holder.invocation);
	if (resource_classes[resource.kind].fields & HAS_PARENT_EXE)
		resource.parent_exe = catalog_file_path(engine, holder.maker_exe);
	if (origin->made_in && holder.now > origin->time)
		resource.age_ns = holder.now - origin->time;
	/* A toolchain leaks from thousands of stacks, and those need not be named. */
	if (!resource.hidden && leaks_cover(holdings->leaks, &resource))
		resource.stack = core_stack(holdings->core, holdings->viewer, origin->stack);
	leaks_add(holdings->leaks, &resource);
	stack_put(resource.stack);
}

char *held_path(const struct held_event *event)
{
	const struct names *names = &event->names;

	if (event->magic == SOCKFS_MAGIC && event->head.type == EVENT_FD)
		return socket_wording(&event->socket, names->bytes, names->length);
	if (event->magic == PIPEFS_MAGIC)
		return format_string("pipe:[%llu]", event->inode);
	if (event->magic == PIDFS_MAGIC)
		return format_string("anon_inode:[pidfd]");
	if (event->magic == NSFS_MAGIC)
		return format_string("anon_inode:[namespace]");
	if (event->magic == ANON_INODE_FS_MAGIC)
		return format_string("anon_inode:%.*s", (int)names->length, names->bytes);
	return names_join(names->bytes, names->length, names->cut);
}

bool held_is_link_to_us(const struct held_event *event)
{
	return event->magic == SOCKFS_MAGIC && event->socket.family == AF_UNIX &&
	       event->socket.peer_pid == (uint32_t)getpid();
}

static void add_record(struct holdings *holdings, const struct held_event *event,
		       enum resource_kind kind)
{
	if (!(holdings->leaks->kinds & 1U << kind))
		return;

	auto_free char *comm = must(strndup(event->comm, COMM_SIZE));
	auto_free char *path = kind == RESOURCE_THREAD ? nullptr : held_path(event);
	auto_free char *type = kind == RESOURCE_FD ? fd_kind(event->mode, path) : nullptr;
	bool has_returned = kind == RESOURCE_THREAD && event->has_returned;
	uint64_t number =
		kind == RESOURCE_MAP ? event->mapping.end - event->mapping.start : event->number;

	add(holdings,
	    (struct resource){ kind, event->cloexec, .at_exit = !event->head.requested,
			       .shared = kind == RESOURCE_FD && event->shared, .pid = event->pid,
			       .number = number, .type = has_returned ? "returned" : type,
			       .comm = comm, .path = path },
	    (struct holder){ event->uid, event->invocation, event->exe, event->maker_exe,
			     &event->origin, event->time });
}

/* A System V object is named in the words of ipcs. */
static char *shm_path(const struct held_event *event, const char *id_name)
{
	const struct shm_facts *shm = &event->shm;
	auto_free char *name =
		shm->type == SHM_FILE
			? names_join(event->names.bytes, event->names.length, event->names.cut)
			: format_string("%s %u key 0x%08x", id_name, event->number, shm->key);

	if (shm->other_namespace)
		return format_string("%s in ipc:[%u]", name, shm->other_namespace);
	return shm->type == SHM_FILE ? format_string("/dev/shm%s", name) : take(name);
}

static void add_shm(struct holdings *holdings, const struct held_event *event)
{
	static const struct {
		const char *type, *id_name;
	} words[] = {
		[SHM_SEMAPHORES] = { "sysv_sem", "semid" },
		[SHM_QUEUE] = { "sysv_msg", "msqid" },
		[SHM_SEGMENT] = { "sysv_shm", "shmid" },
		[SHM_FILE] = { "shm_file", "" },
	};
	auto_free char *comm = must(strndup(event->comm, COMM_SIZE));
	auto_free char *path = shm_path(event, words[event->shm.type].id_name);

	add(holdings,
	    (struct resource){ RESOURCE_SHM, .at_exit = holdings->at_end, .pid = event->pid,
			       .number = event->shm.bytes, .type = words[event->shm.type].type,
			       .comm = comm, .path = path },
	    (struct holder){ event->uid, event->invocation, event->exe, 0, &event->origin,
			     event->time });
}

void holdings_add_event(void *holdings, const struct event_head *event)
{
	if (event->type == EVENT_FD && !held_is_link_to_us((const void *)event))
		add_record(holdings, (const void *)event, RESOURCE_FD);
	else if (event->type == EVENT_MAPPING)
		add_record(holdings, (const void *)event, RESOURCE_MAP);
	else if (event->type == EVENT_THREAD)
		add_record(holdings, (const void *)event, RESOURCE_THREAD);
	else if (event->type == EVENT_SHM)
		add_shm(holdings, (const void *)event);
	else if (event->type == EVENT_ZOMBIE)
		holdings_add_proc(holdings, &((const struct proc_event *)event)->proc, true);
}

static void add_task(struct holdings *holdings, const struct proc *proc, struct resource resource,
		     const struct origin *origin, bool alive)
{
	char comm[COMM_SIZE + 1] = "";

	if (!(holdings->leaks->kinds & 1U << resource.kind))
		return;
	memcpy(comm, proc->comm, COMM_SIZE);
	if (alive)
		read_comm(comm, (pid_t)proc->pid, (pid_t)resource.number);
	resource.pid = proc->pid;
	resource.comm = comm;
	add(holdings, resource,
	    (struct holder){ proc->uid, proc->invocation, proc->exe, proc->maker_exe, origin,
			     now_ns() });
}

void holdings_add_thread(struct holdings *holdings, const struct thread *thread)
{
	struct proc proc = thread_proc(holdings->core->engine, thread);

	add_task(holdings, &proc, (struct resource){ RESOURCE_THREAD, .number = thread->tid },
		 &thread->origin, true);
}

void holdings_add_proc(struct holdings *holdings, const struct proc *proc, bool zombie)
{
	add_task(holdings, proc,
		 (struct resource){ RESOURCE_PROC, .type = zombie ? "zombie" : "alive" },
		 &proc->origin, !zombie);
}

static void put_leaks(void *leaks)
{
	leaks_put(leaks);
}

static void finish_leaks(void *leaks)
{
	leaks_finish(leaks);
	leaks_put(leaks);
}

bool leaks_finish_soon(uid_t user, struct leaks *leaks)
{
	bool now = !leaks->pending.count && !(leaks->known_file && leaks_count(leaks));

	if (now)
		leaks_finish(leaks);
	else
		work_start(WORK_REPORT, user, finish_leaks, nullptr, leaks_hold(leaks));
	return now;
}

void leaks_put_later(uid_t user, struct leaks *leaks)
{
	if (leaks &&
	    (leaks->references > 1
		     ? work_backlog(WORK_REPORT, user)
		     : leaks_count(leaks) + leaks_known(leaks) + leaks->pending.count > FEW_LEAKS))
		work_start(WORK_REPORT, user, put_leaks, nullptr, leaks);
	else
		leaks_put(leaks);
}

static struct mapping_id mapping_id_of(const struct held_event *event)
{
	return (struct mapping_id){ .device = event->mapping.device, .inode = event->inode };
}

void held_note_mapping(void *baseline, const struct event_head *event)
{
	if (event->type == EVENT_MAPPING)
		mapping_baseline_add(baseline, mapping_id_of((const void *)event));
}

bool held_is_new(const struct mapping_baseline *baseline, const struct held_event *event)
{
	return event->head.type != EVENT_MAPPING ||
	       mapping_is_new(baseline, mapping_id_of(event), event->origin.time);
}

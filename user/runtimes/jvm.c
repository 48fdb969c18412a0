#include "runtimes/jvm.h"

#include <string.h>
#include <sys/param.h>

#include "runtimes/hotspot.h"

#define THREADS_MAX 2048
#define FRAMES_MAX 1024 /* of one thread, as in Java's own stack traces */
#define ALL_FRAMES_MAX 20000
#define FRAMES_MIN 8 /* once those are used up */
#define LOCK_STACK_MAX 8
#define ANONYMOUS_OWNER 1
#define THREAD "java.lang.Thread"

/* The bits of Thread.threadStatus, which JVMTI defines. */
enum {
	STATUS_RUNNABLE = 0x4,
	STATUS_TIMED = 0x20,
	STATUS_SLEEPING = 0x40,
	STATUS_IN_WAIT = 0x100,
	STATUS_PARKED = 0x200,
	STATUS_BLOCKED = 0x400,
};

/* What a thread waits for. */
struct wait {
	uint32_t status;
	uint64_t object;
	uint64_t owner; /* the Thread object that holds it, if it is a lock */
};

struct java_thread {
	uint64_t address, object;
	const struct target_thread *registers;
	char *name;
	struct wait wait;
	struct java_thread *holder;
	bool deadlocked, complete;
	enum thread_role role;
	VEC(struct frame) frames;
};

struct jvm {
	struct hotspot vm;
	struct target *target;
	VEC(struct java_thread) threads;
	size_t frames_left;
};

static const char *const jdk_packages[] = {
	"java.", "javax.", "jdk.", "sun.", "com.sun.", nullptr
};
static const char *const test_packages[] = { "org.junit.", "junit.", "org.testng.", nullptr };
static const char *const tool_packages[] = {
	"org.apache.maven.", "org.codehaus.plexus.", "org.eclipse.aether.",
	"org.gradle.",	     "worker.org.gradle.",   nullptr,
};

static bool is_in(const struct frame *frame, const char *const *packages)
{
	while (*packages && strncmp(frame->function, *packages, strlen(*packages)))
		packages++;
	return *packages;
}

static char *name_of(struct hotspot *vm, uint64_t thread)
{
	return hotspot_string(vm, hotspot_reference(vm, thread, THREAD, "name"));
}

static struct java_thread *thread_of(struct jvm *jvm, uint64_t object)
{
	vec_foreach(thread, &jvm->threads)
		if (object && thread->object == object)
			return thread;
	return nullptr;
}

static uint64_t locked_object(struct hotspot *vm, uint64_t monitor)
{
	return monitor ? hotspot_root(vm, hotspot_word(vm, monitor + vm->at.monitor_object)) : 0;
}

/* A lock that was taken before there was a contest is recorded only by its owner. */
static bool owns(struct hotspot *vm, uint64_t thread, uint64_t monitor)
{
	uint64_t owner = hotspot_word(vm, monitor + vm->at.monitor_owner);
	uint64_t locker =
		vm->at.monitor_locker ? hotspot_word(vm, monitor + vm->at.monitor_locker) : owner;

	if (owner == (vm->at.owner_id ? hotspot_word(vm, thread + vm->at.owner_id) : thread) ||
	    hotspot_word(vm, thread + vm->at.stack_base) - locker <
		    hotspot_word(vm, thread + vm->at.stack_size))
		return owner;
	if (owner != ANONYMOUS_OWNER || !vm->at.lock_stack)
		return false;

	uint64_t locks = thread + vm->at.lock_stack, at = locks + vm->at.lock_stack_base;
	uint64_t top = thread + hotspot_number(vm, locks + vm->at.lock_stack_top, 4);

	for (int i = 0; i < LOCK_STACK_MAX && at < top; i++, at += 8)
		if (hotspot_word(vm, at) == locked_object(vm, monitor))
			return true;
	return false;
}

static struct wait read_wait(struct jvm *jvm, const struct java_thread *thread)
{
	struct hotspot *vm = &jvm->vm;
	uint64_t holder = hotspot_reference(vm, thread->object, THREAD, "holder");
	uint64_t status = holder ? hotspot_field(vm, holder, THREAD "$FieldHolder", "threadStatus")
				 : hotspot_field(vm, thread->object, THREAD, "threadStatus");
	uint64_t monitor = hotspot_word(vm, thread->address + vm->at.pending_monitor)
				   ?: hotspot_word(vm, thread->address + vm->at.waiting_monitor);
	struct wait wait = { hotspot_int(vm, status), locked_object(vm, monitor), 0 };

	if (wait.status & STATUS_PARKED) {
		wait.object = hotspot_reference(vm, thread->object, THREAD, "parkBlocker");
		wait.owner = hotspot_reference(
			vm, wait.object, "java.util.concurrent.locks.AbstractOwnableSynchronizer",
			"exclusiveOwnerThread");
	} else if (wait.status & STATUS_BLOCKED && monitor) {
		vec_foreach(other, &jvm->threads)
			if (!wait.owner && other != thread && owns(vm, other->address, monitor))
				wait.owner = other->object;
	}
	return wait;
}

static void list_threads(struct jvm *jvm)
{
	struct hotspot *vm = &jvm->vm;
	uint64_t list = hotspot_word(vm, vm->at.thread_list);
	uint64_t addresses = hotspot_word(vm, list + vm->at.list_threads);
	uint32_t count = hotspot_int(vm, list + vm->at.list_length);

	if (count > THREADS_MAX)
		put_note(jvm->target, "Only the first %d of its %u Java threads were read.",
			 THREADS_MAX, count);
	for (uint32_t i = 0; i < MIN(count, THREADS_MAX); i++) {
		struct java_thread *thread = vec_push(&jvm->threads);
		uint64_t address = hotspot_word(vm, addresses + i * 8UL);
		uint64_t os = hotspot_word(vm, address + vm->at.thread_os);

		thread->address = address;
		thread->object = hotspot_root(vm, hotspot_word(vm, address + vm->at.thread_object));
		thread->registers =
			target_thread(jvm->target, hotspot_int(vm, os + vm->at.thread_id));
		thread->name = name_of(vm, thread->object);
	}
}

static void read_frames(struct jvm *jvm, struct java_thread *thread)
{
	struct java_stack stack = hotspot_stack(&jvm->vm, thread->address, thread->registers,
						MIN(FRAMES_MAX, MAX(FRAMES_MIN, jvm->frames_left)));
	struct frame named;

	vec_foreach(frame, &stack.frames)
		if (hotspot_name_frame(&jvm->vm, frame, &named) && jvm->vm.reads_left)
			*vec_push(&thread->frames) = named;
	thread->complete = stack.complete && jvm->vm.reads_left;
	jvm->frames_left -= MIN(stack.frames.count, jvm->frames_left);
	vec_free(&stack.frames);
}

static enum thread_role role_of(const struct java_thread *thread)
{
	bool own_code = false, tool_code = false;

	vec_foreach(frame, &thread->frames) {
		if (is_in(frame, test_packages) && (own_code || tool_code))
			return ROLE_TEST;
		if (is_in(frame, tool_packages))
			tool_code = true;
		else
			own_code |= !is_in(frame, jdk_packages) && !is_in(frame, test_packages);
	}

	/* A thread that is in a native method counts as runnable, as one that reads a pipe does. */
	bool is_main = thread->name && !strcmp(thread->name, "main");
	bool computes = thread->frames.count && thread->registers && thread->registers->syscall < 0;
	bool unread = !thread->complete && !thread->frames.count;

	if (own_code || unread || thread->holder || thread->wait.status & STATUS_BLOCKED)
		return ROLE_PROGRAM;
	return thread->wait.status & STATUS_RUNNABLE && (is_main || computes) ? ROLE_PROGRAM
									      : ROLE_IDLE;
}

static char *describe_wait(struct jvm *jvm, const struct java_thread *thread)
{
	struct hotspot *vm = &jvm->vm;
	const struct wait *wait = &thread->wait;
	auto_free char *class = hotspot_class_name(vm, hotspot_class_of(vm, wait->object));
	auto_free char *owner = name_of(vm, wait->owner);
	auto_free char *joined = name_of(vm, wait->object);
	const char *limit = wait->status & STATUS_TIMED ? ", with a timeout" : "";

	if (wait->status & STATUS_SLEEPING)
		return format_string("sleeps");
	if (owner)
		return format_string("waits to lock a %s held by \"%s\"%s", class ?: "monitor",
				     owner, limit);
	if (wait->status & STATUS_BLOCKED)
		return format_string("waits to lock a %s", class ?: "monitor");
	if (wait->status & STATUS_IN_WAIT && joined)
		return format_string("waits for the thread \"%s\"%s", joined, limit);
	if (wait->status & (STATUS_IN_WAIT | STATUS_PARKED))
		return class ? format_string("waits on a %s%s", class, limit)
			     : format_string("waits%s", limit);
	return wait->status && thread->registers && thread->registers->syscall < 0
		       ? format_string("runs")
		       : nullptr;
}

/* The thread that it waits for with no time limit. */
static struct java_thread *blocker(const struct java_thread *thread)
{
	return thread->wait.status & STATUS_TIMED ? nullptr : thread->holder;
}

/* A JVM that was not stopped may have been read in the middle of handing a lock over. */
static bool is_in_cycle(struct jvm *jvm, const struct java_thread *first)
{
	const struct java_thread *thread = blocker(first);

	for (size_t i = 0; thread && thread != first && i < jvm->threads.count; i++)
		thread = blocker(thread);
	if (thread != first)
		return false;
	hotspot_forget(&jvm->vm);
	do {
		struct wait again = read_wait(jvm, thread);

		if (again.status != thread->wait.status || again.object != thread->wait.object ||
		    again.owner != thread->wait.owner || !thread->frames.count)
			return false;
		thread = thread->holder;
	} while (thread != first);
	return true;
}

static void put_deadlock(struct jvm *jvm, struct java_thread *first)
{
	auto_free char *text = nullptr;
	FILE *out = open_text(&text);

	for (struct java_thread *thread = first; !thread->deadlocked; thread = thread->holder) {
		auto_free char *wait = describe_wait(jvm, thread);

		fprintf(out, "%s\"%s\" %s", thread == first ? "" : "; ", thread->name ?: "?", wait);
		thread->deadlocked = true;
	}
	fclose(out);
	put_note(jvm->target, "Deadlock: %s.", text);
}

static void put_java_thread(struct jvm *jvm, const struct java_thread *thread)
{
	auto_free char *doing = describe_wait(jvm, thread);
	const char *lack = thread->complete	  ? ""
			   : thread->frames.count ? "; its outermost frames are missing"
			   : thread->registers && thread->registers->moving
				   ? "; it was not stopped, so its Java frames could not be read"
				   : "; its Java frames could not be read";
	auto_free char *all = format_string("%s%s", doing ?: "", doing || !*lack ? lack : lack + 2);

	put_thread(jvm->target, thread->registers ? thread->registers->tid : 0, 1, thread->role,
		   thread->name, all);
	vec_foreach(frame, &thread->frames)
		put_frame(jvm->target, frame->function, frame->file, frame->line);
}

static void put_threads(struct jvm *jvm)
{
	vec_foreach(thread, &jvm->threads) {
		thread->wait = read_wait(jvm, thread);
		thread->holder = thread_of(jvm, thread->wait.owner);
		read_frames(jvm, thread);
		thread->role = role_of(thread);
	}
	vec_foreach(thread, &jvm->threads)
		if (!thread->deadlocked && is_in_cycle(jvm, thread))
			put_deadlock(jvm, thread);
	/* Within a role, those that are in a deadlock or that run come first. */
	for (unsigned int rank = 0; rank < 2 * ROLE_COUNT; rank++)
		vec_foreach(thread, &jvm->threads)
			if (2 * thread->role + !(thread->deadlocked ||
						 thread->wait.status & STATUS_RUNNABLE) ==
			    rank)
				put_java_thread(jvm, thread);
}

bool read_jvm(struct target *target)
{
	struct jvm jvm = { .target = target, .frames_left = ALL_FRAMES_MAX };

	if (!hotspot_open(&jvm.vm, target))
		return false;

	auto_free char *release = hotspot_text(&jvm.vm, hotspot_word(&jvm.vm, jvm.vm.at.release));
	auto_free char *name =
		format_string("Java %.*s", (int)strcspn(release ?: "?", "+-"), release ?: "?");

	put_runtime(target, name);
	if (jvm.vm.major) {
		list_threads(&jvm);
		put_threads(&jvm);
	} else {
		put_note(target, "This JVM is not recognised, so its frames are native.");
	}
	vec_foreach(thread, &jvm.threads) {
		vec_foreach(frame, &thread->frames) {
			free(frame->function);
			free(frame->file);
		}
		vec_free(&thread->frames);
		free(thread->name);
	}
	vec_free(&jvm.threads);
	hotspot_close(&jvm.vm);
	return true;
}

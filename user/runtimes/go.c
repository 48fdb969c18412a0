/* The goroutines of a Go program, stripped or not, grouped by where they are. */
#include "runtimes/go.h"

#include <ctype.h>
#include <search.h>
#include <string.h>
#include <sys/param.h>

#include "runtimes/go_layout.h"
#include "symbols/elf_file.h"
#include "symbols/go_elf.h"

#define GOROUTINES_READ_MAX 50000
#define GROUPS_MAX 500
#define CALLS_MAX 64
#define PLACES_MAX 128
#define G_BYTES 1024
#define STACK_BYTES_MAX (64 << 10)
#define SIGNAL_FRAME_WORDS 2048
#define BUILD_INFO_VERSION 32

/* runtime.g's atomicstatus, without the bit that the collector sets while it scans. */
enum status {
	G_RUNNABLE = 1,
	G_RUNNING,
	G_SYSCALL,
	G_WAITING,
	G_PREEMPTED = 9,
	G_STATUS_MASK = 0xfff,
};

struct group {
	struct {
		uint64_t status, reason, creator, start, depth;
		uint64_t calls[CALLS_MAX]; /* addresses in the file, within each call */
	} key;
	uint64_t first_id;
	uint32_t count;
	enum thread_role role;
};

struct reading {
	struct target *target;
	struct go_table table;
	struct go_runtime go;
	uint64_t bias;
	void *by_key;
	VEC(struct group *) groups;
	uint64_t left_out;
};

static bool starts(const char *text, const char *prefix)
{
	return text && !strncmp(text, prefix, strlen(prefix));
}

/* `pc` is exact if `interrupted`, and otherwise the address after a call. */
static void unwind(const struct reading *reading, struct group *group, uint64_t pc, uint64_t sp,
		   uint64_t top, bool interrupted)
{
	static uint8_t copy[STACK_BYTES_MAX];
	struct bytes stack = { copy, MIN(top - sp, sizeof(copy)) };
	struct go_function function;
	uint64_t at = 0;

	if (sp >= top || !target_read(reading->target, sp, copy, stack.size))
		return;
	while (group->key.depth < CALLS_MAX) {
		pc -= reading->bias + !interrupted;
		if (!go_function_at(&reading->table, pc, &function))
			return;
		group->key.calls[group->key.depth++] = pc;

		int32_t size = go_frame_size(&reading->table, &function, pc);

		if (size < 0)
			return;
		interrupted = !strcmp(function.name, "runtime.asyncPreempt") ||
			      !strcmp(function.name, "runtime.sigpanic");
		pc = bytes_u64(stack, at + size);
		at += size + sizeof(uint64_t);
	}
}

/* Go preempts by a signal, whose frame has the interrupted sp and pc side by side near its top. */
static void unwind_from_signal(const struct reading *reading, struct group *group,
			       uint64_t signal_top, uint64_t sp, uint64_t bottom, uint64_t top)
{
	uint64_t words[SIGNAL_FRAME_WORDS],
		count = MIN((signal_top - sp) / sizeof(uint64_t), ARRAY_SIZE(words));

	if (!target_read(reading->target, signal_top - count * sizeof(uint64_t), words,
			 count * sizeof(uint64_t)))
		return;
	for (; count > 1 && !group->key.depth; count--)
		if (words[count - 2] >= bottom && words[count - 2] < top)
			unwind(reading, group, words[count - 1], words[count - 2], top, true);
}

/* One that runs is where its thread is, unless that has switched to a stack of the runtime's. */
static void locate(const struct reading *reading, struct group *group, struct bytes g)
{
	const struct go_runtime *go = &reading->go;
	uint64_t bottom = bytes_u64(g, 0), top = bytes_u64(g, sizeof(uint64_t));
	uint64_t sp = bytes_u64(g, go->g.sched), pc = bytes_u64(g, go->g.sched + sizeof(uint64_t));

	if (bytes_u64(g, go->g.syscallsp)) {
		unwind(reading, group, bytes_u64(g, go->g.syscallpc), bytes_u64(g, go->g.syscallsp),
		       top, false);
		return;
	}
	if (group->key.status != G_RUNNING) {
		/* One that has yet to run is at its function's first instruction. */
		unwind(reading, group, pc, sp, top, pc == bytes_u64(g, go->g.startpc));
		return;
	}

	const struct target *target = reading->target;
	uint64_t m = bytes_u64(g, go->g.m), gsignal = target_word(target, m + go->m_gsignal);
	uint64_t signal_top = target_word(target, gsignal + sizeof(uint64_t));
	const struct target_thread *thread =
		target_thread(target, target_word(target, m + go->m_procid));

	if (!thread || thread->moving)
		return;
	if (thread->sp >= bottom && thread->sp < top)
		unwind(reading, group, thread->ip, thread->sp, top, true);
	else if (thread->sp >= target_word(target, gsignal) && thread->sp < signal_top)
		unwind_from_signal(reading, group, signal_top, thread->sp, bottom, top);
	if (!group->key.depth && sp)
		unwind(reading, group, pc, sp, top, false);
}

static int by_key(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(((const struct group *)a)->key));
}

static void add_goroutine(struct reading *reading, uint64_t address)
{
	const struct go_runtime *go = &reading->go;
	uint8_t before[G_BYTES], after[G_BYTES];
	struct bytes g = { before,
			   MIN(MAX(go->g.gopc, go->g.startpc) + sizeof(uint64_t), sizeof(before)) };
	struct group seen = {};

	if (!target_read(reading->target, address, before, g.size))
		return;
	seen.key.status = bytes_u32(g, go->g.atomicstatus) & G_STATUS_MASK;
	if (!seen.key.status || (seen.key.status > G_WAITING && seen.key.status != G_PREEMPTED))
		return;
	seen.key.reason = seen.key.status == G_WAITING ? bytes_u8(g, go->g.waitreason) : 0;
	seen.key.creator = bytes_u64(g, go->g.gopc) - reading->bias - 1;
	seen.key.start = bytes_u64(g, go->g.startpc) - reading->bias;
	seen.first_id = bytes_u64(g, go->g.goid);
	locate(reading, &seen, g);
	/* A job that is not to be killed runs on meanwhile. */
	if (!target_read(reading->target, address, after, g.size) ||
	    memcmp(before, after, g.size) != 0) {
		seen.key.depth = 0;
		memset(seen.key.calls, 0, sizeof(seen.key.calls));
	}

	struct group **known = tfind(&seen, &reading->by_key, by_key);

	if (!known && reading->groups.count == GROUPS_MAX) {
		reading->left_out++;
		return;
	}
	if (!known) {
		*vec_push(&reading->groups) =
			memcpy(must(malloc(sizeof(seen))), &seen, sizeof(seen));
		known = must(tsearch(reading->groups.items[reading->groups.count - 1],
				     &reading->by_key, by_key));
	}
	(*known)->count++;
}

/* As Go's own tracebacks do, it leaves out what the runtime does not export. */
static size_t add_places(const struct reading *reading, uint64_t pc, struct go_place *places,
			 size_t count)
{
	struct go_function function;
	struct go_place *from = places + count;
	size_t found = go_function_at(&reading->table, pc, &function)
			       ? go_places(&reading->table, &function, pc, from, PLACES_MAX - count)
			       : 0;

	for (size_t i = 0; i < found; i++) {
		const char *name = from[i].function;

		if (name &&
		    !(starts(name, "runtime.") &&
		      !isupper((unsigned char)name[strlen("runtime.")])) &&
		    !starts(from[i].file, "<autogenerated>"))
			places[count++] = from[i];
	}
	return count;
}

static size_t places_of(const struct reading *reading, const struct group *group,
			struct go_place places[PLACES_MAX])
{
	size_t count = 0;

	for (size_t i = 0; i < group->key.depth; i++)
		count = add_places(reading, group->key.calls[i], places, count);
	return count;
}

/* The function that `go test` runs on this stack, or nullptr. */
static const char *test_of(const struct go_place *places, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (!strcmp(places[i].function, "testing.tRunner") &&
		    !starts(places[i - 1].function, "testing."))
			return places[i - 1].function;
	return nullptr;
}

static enum thread_role role_of(const struct reading *reading, const struct group *group)
{
	struct go_place places[PLACES_MAX];
	struct go_function start;
	size_t count = places_of(reading, group, places);

	if (go_function_at(&reading->table, group->key.start, &start) &&
	    starts(start.name, "runtime.") && group->first_id != 1)
		return ROLE_IDLE;
	/* A test that waits for its subtests or its turn, the signal loop, and the go command. */
	if (count &&
	    (starts(places[0].function, "testing.") || starts(places[0].function, "os/signal.")))
		return ROLE_IDLE;
	if (group->key.status >= G_SYSCALL &&
	    go_has_function(&reading->table, "cmd/go/internal/base.Exit"))
		return ROLE_IDLE;
	return test_of(places, count) ? ROLE_TEST : ROLE_PROGRAM;
}

static char *doing_of(const struct reading *reading, const struct group *group)
{
	uint64_t entry = reading->go.wait_reasons + group->key.reason * 2 * sizeof(uint64_t);
	char *reason = reading->go.wait_reasons && group->key.reason
			       ? target_text(reading->target, target_word(reading->target, entry),
					     target_word(reading->target, entry + sizeof(uint64_t)))
			       : nullptr;

	return reason
		       ?: must(strdup(group->key.status == G_WAITING   ? "waiting"
				      : group->key.status == G_SYSCALL ? "syscall"
								       : "running"));
}

static void put_group(const struct reading *reading, const struct group *group)
{
	struct go_place places[PLACES_MAX];
	size_t count = places_of(reading, group, places);
	const char *test = test_of(places, count);
	auto_free char *doing = doing_of(reading, group);
	auto_free char *name =
		test ? must(strdup(basename(test)))
		     : format_string("goroutine %llu", (unsigned long long)group->first_id);

	put_thread(reading->target, 0, group->count, group->role, name, doing);
	for (size_t i = 0; i < count; i++)
		put_frame(reading->target, places[i].function, places[i].file, places[i].line);
	if (!test && add_places(reading, group->key.creator, places, 0)) {
		auto_free char *creator = format_string("created by %s", places[0].function);

		put_frame(reading->target, creator, places[0].file, places[0].line);
	}
}

static void put_version(struct target *target)
{
	struct bytes version = bytes_from(
		elf_section(target->modules[0].elf, ".go.buildinfo", nullptr), BUILD_INFO_VERSION);
	size_t length = bytes_u8(version, 0);
	bool known = length > 2 && length < version.size && !memcmp(version.data + 1, "go", 2);
	auto_free char *name = format_string("Go %.*s", known ? (int)length - 2 : 0,
					     known ? (const char *)version.data + 3 : "");

	put_runtime(target, name);
}

bool read_go(struct target *target)
{
	struct reading reading = { .target = target, .bias = target->modules[0].bias };

	if (!target->modules[0].elf || !go_table_find(&reading.table, target->modules[0].elf))
		return false;
	put_version(target);
	if (!go_runtime_find(target, &reading.go)) {
		put_note(target, "This version of Go is not recognised, so its frames are native.");
		return true;
	}
	for (uint64_t i = 0; i < MIN(reading.go.count, GOROUTINES_READ_MAX); i++)
		add_goroutine(&reading,
			      target_word(target, reading.go.goroutines + i * sizeof(uint64_t)));
	reading.left_out += reading.go.count - MIN(reading.go.count, GOROUTINES_READ_MAX);
	vec_foreach(group, &reading.groups)
		(*group)->role = role_of(&reading, *group);
	for (enum thread_role role = 0; role < ROLE_COUNT; role++)
		vec_foreach(group, &reading.groups)
			if ((*group)->role == role)
				put_group(&reading, *group);
	if (reading.left_out)
		put_note(target, "Up to %llu more goroutines are not listed.",
			 (unsigned long long)reading.left_out);
	tdestroy(reading.by_key, free);
	vec_free(&reading.groups);
	return true;
}

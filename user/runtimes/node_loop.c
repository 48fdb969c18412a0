/*
 * libuv's handles say what is alive; their layout is its ABI. The JavaScript objects behind them
 * say more: which child a pipe is from, and the timers, which all share one handle.
 */
#include "runtimes/node_loop.h"

#include <string.h>
#include <sys/syscall.h>

#include "symbols/bytes.h"

#define HANDLES_MAX 20000
#define CAUSES_MAX 64
#define NOTES_MAX 8
#define TIMERS_MAX 100
#define CONTEXT_SLOTS_MAX 256
#define OWNER_WORDS 512

enum offset {
	LOOP_ACTIVE_HANDLES = 8,
	LOOP_HANDLES = 16,
	LOOP_REQUESTS = 32,
	LOOP_EPOLL_FD = 64,
	LOOP_BYTES = 72,
	HANDLE_DATA = 0,
	HANDLE_LOOP = 8,
	HANDLE_TYPE = 16,
	HANDLE_QUEUE = 32,
	HANDLE_FLAGS = 88,
	WATCHED_PATH = 96,
	PROCESS_PID = 104,
	SIGNAL_NUMBER = 104,
	POLL_FD = 152,
	UDP_FD = 176,
	STREAM_FD = 184,
	STREAM_ON_CONNECTION = 224,
	HANDLE_BYTES = 232,
	WRAP_OBJECT = 8, /* in a node::BaseObject */
	OBJECT_ELEMENTS = 16,
	CONTEXT_OUTER = 1, /* a slot */
};

enum handle_type {
	UV_ASYNC = 1,
	UV_CHECK,
	UV_FS_EVENT,
	UV_FS_POLL,
	UV_IDLE = 6,
	UV_NAMED_PIPE,
	UV_POLL,
	UV_PROCESS = 10,
	UV_TCP = 12,
	UV_TIMER,
	UV_TTY,
	UV_UDP,
	UV_SIGNAL,
};

enum handle_flags {
	UV_ACTIVE = 4,
	UV_REFERENCED = 8
};

struct cause {
	char *text;
	int fd;		    /* of the first, if it is worth describing; or -1 */
	uint32_t count;	    /* of those with this text */
	uint32_t child;	    /* the pid that it is about, or 0 */
	bool alive, exited; /* neither, if it runs but only its pipes are referenced */
	char streams[64];   /* that child's that are open */
};

struct reading {
	struct v8 *v8;
	uint64_t loop, isolate;
	uint64_t timers; /* the handle that they share, if it is alive */
	bool checks;	 /* it has a check handle, as every loop that runs JavaScript has */
	bool spawns;	 /* it has a process or a pipe */
	bool own;	 /* it is the loop of that isolate */
	VEC(struct cause) causes;
	uint64_t left_out;
};

bool node_loop_is_waiting(const struct target_thread *thread)
{
#ifdef SYS_epoll_wait
	if (thread->syscall == SYS_epoll_wait)
		return true;
#endif
	return thread->syscall == SYS_epoll_pwait;
}

/* Takes over the text. */
static void add_cause(struct reading *reading, int fd, char *text)
{
	vec_foreach(known, &reading->causes)
		if (fd < 0 && known->text && !strcmp(known->text, text)) {
			known->count++;
			free(text);
			return;
		}
	*vec_push(&reading->causes) = (struct cause){ .text = text, .fd = fd, .count = 1 };
}

static struct cause *child_cause(struct reading *reading, uint32_t pid)
{
	vec_foreach(known, &reading->causes)
		if (!known->text && known->child == pid)
			return known;

	struct cause *cause = vec_push(&reading->causes);

	*cause = (struct cause){ .fd = -1, .count = 1, .child = pid };
	return cause;
}

static size_t context_of(struct v8 *v8, uint64_t function, uint64_t slots[CONTEXT_SLOTS_MAX])
{
	if (!v8_is_function(v8, function))
		return 0;
	return v8_slots(v8, v8_field(v8, function, v8->at.context), slots, CONTEXT_SLOTS_MAX);
}

/* The ChildProcess whose stream this is: a listener for the stream's end refers to it. */
static uint64_t child_of(struct v8 *v8, uint64_t stream)
{
	uint64_t listeners[8] = { v8_property(v8, v8_property(v8, stream, "_events"), "close") };
	uint64_t slots[CONTEXT_SLOTS_MAX];

	if (v8_type(v8, listeners[0]) == v8->type.array)
		v8_slots(v8, v8_field(v8, listeners[0], OBJECT_ELEMENTS), listeners,
			 ARRAY_SIZE(listeners));
	for (size_t i = 0; i < ARRAY_SIZE(listeners); i++)
		for (size_t at = context_of(v8, listeners[i], slots); at-- > CONTEXT_OUTER + 1;)
			if (v8_property(v8, slots[at], "spawnfile"))
				return slots[at];
	return 0;
}

static bool add_child_pipe(struct reading *reading, uint64_t wrap, int fd)
{
	static const char *const names[] = { "stdout", "stderr" };
	struct v8 *v8 = reading->v8;
	uint64_t object = v8_word(v8, v8_word(v8, wrap + WRAP_OBJECT));
	uint64_t stream = v8_property(v8, object, "owner_symbol");
	uint64_t child = child_of(v8, stream), pid = v8_property(v8, child, "pid");

	for (size_t i = 0; i < ARRAY_SIZE(names) && pid && v8_is_smi(pid); i++) {
		if (v8_property(v8, child, names[i]) != stream)
			continue;

		struct cause *cause = child_cause(reading, v8_smi(pid));
		size_t used = strlen(cause->streams);

		cause->exited = v8_type(v8, v8_property(v8, child, "_handle")) == v8->type.oddball;
		snprintf(cause->streams + used, sizeof(cause->streams) - used, "%s%s (fd %d)",
			 used ? " and " : "", names[i], fd);
		return true;
	}
	return false;
}

static void add_stream(struct reading *reading, struct bytes handle, uint32_t type)
{
	int fd = (int)bytes_u32(handle, STREAM_FD);
	bool listens = type != UV_TTY && bytes_u64(handle, STREAM_ON_CONNECTION);

	if (type == UV_NAMED_PIPE && add_child_pipe(reading, bytes_u64(handle, HANDLE_DATA), fd))
		return;
	add_cause(reading, fd,
		  format_string("%s", listens	       ? "a server"
				      : !fd	       ? "standard input"
				      : type == UV_TCP ? "a connection"
				      : type == UV_TTY ? "a terminal"
						       : "a pipe"));
}

static void add_timeout(struct reading *reading, uint64_t timeout)
{
	struct v8 *v8 = reading->v8;
	uint64_t callback = v8_property(v8, timeout, "_onTimeout");
	auto_v8_function struct v8_function function = {};
	auto_free char *calls = nullptr;

	if (v8_is_function(v8, callback) &&
	    v8_function_read(v8, v8_field(v8, callback, v8->at.shared), &function) &&
	    function.file) {
		uint32_t line = v8_line(v8, &function, function.start);

		calls = format_string(line ? " that calls %s (%s:%u)" : " that calls %s (%s)",
				      *function.name == '<' ? "a function" : function.name,
				      function.file, line);
	}
	add_cause(reading, -1,
		  format_string(
			  "%s of %.0f ms%s",
			  v8_number(v8, v8_property(v8, timeout, "_repeat")) > 0 ? "an interval"
										 : "a timeout",
			  v8_number(v8, v8_property(v8, timeout, "_idleTimeout")), calls ?: ""));
}

/* `table` may be the one that has a ring of timers for each duration. Returns how many count. */
static size_t add_timer_lists(struct reading *reading, uint64_t table)
{
	static uint64_t lists[V8_SLOTS_MAX];
	struct v8 *v8 = reading->v8;
	size_t seen = 0, found = 0;

	if (v8_type(v8, table) != v8->type.object)
		return 0;
	for (size_t i = v8_slots(v8, v8_field(v8, table, OBJECT_ELEMENTS), lists, V8_SLOTS_MAX);
	     i--;) {
		uint64_t list = lists[i], timeout = list;

		if ((i && list == lists[i - 1]) || !v8_property(v8, list, "msecs"))
			continue;
		while ((timeout = v8_property(v8, timeout, "_idlePrev")) && timeout != list &&
		       seen++ < TIMERS_MAX)
			if (v8_is_true(v8, v8_property(v8, timeout, "refed"))) {
				add_timeout(reading, timeout);
				found++;
			}
	}
	if (found && seen > TIMERS_MAX)
		add_cause(reading, -1, format_string("perhaps more timers, which were not read"));
	return found;
}

static bool is_named(struct v8 *v8, uint64_t value, const char *name)
{
	auto_v8_function struct v8_function function = {};

	return v8_is_function(v8, value) &&
	       v8_function_read(v8, v8_field(v8, value, v8->at.shared), &function) &&
	       !strcmp(function.name, name);
}

/*
 * The function that runs the timers. Their handle is near the start of a node::Environment. That
 * points to a Realm, which points back and holds the function; before there were realms, the
 * Environment held it.
 */
static uint64_t find_timer_function(struct v8 *v8, uint64_t handle)
{
	uint64_t environment[OWNER_WORDS], owner[OWNER_WORDS];

	v8_read(v8, handle, environment, sizeof(environment));
	for (size_t i = OWNER_WORDS + 1; i--;) {
		uint64_t at = i ? environment[i - 1] : handle;
		bool points_back = !i;

		if (!v8_is_native(at) || (i && at - handle + 1024 < 1024 + sizeof(environment)))
			continue;
		v8_read(v8, at, owner, sizeof(owner));
		for (size_t k = 0; k < OWNER_WORDS; k++)
			points_back |= handle - owner[k] - 1 < 512;
		for (size_t k = 0; k < OWNER_WORDS && points_back; k++) {
			uint64_t value = v8_is_native(owner[k]) ? v8_word(v8, owner[k]) : 0;

			if (is_named(v8, value, "processTimers"))
				return value;
		}
	}
	return 0;
}

/* The table is a variable of the module that made that function. */
static bool add_timers(struct reading *reading, uint64_t handle)
{
	struct v8 *v8 = reading->v8;
	uint64_t slots[CONTEXT_SLOTS_MAX];

	if (context_of(v8, find_timer_function(v8, handle), slots) <= CONTEXT_OUTER)
		return false;
	for (size_t i = v8_slots(v8, slots[CONTEXT_OUTER], slots, CONTEXT_SLOTS_MAX); i--;)
		if (add_timer_lists(reading, slots[i]))
			return true;
	return false;
}

/* In a node::Environment, the handle for timers comes just after the isolate. */
static bool is_environment_timer(const struct reading *reading, uint64_t handle)
{
	uint64_t before[16];

	v8_read(reading->v8, handle - sizeof(before), before, sizeof(before));
	return reading->isolate && memmem(before, sizeof(before), &reading->isolate, V8_WORD);
}

static char *describe_other(struct v8 *v8, struct bytes handle, uint32_t type)
{
	switch (type) {
	case UV_ASYNC:
		return format_string("a worker thread, a message port or an addon's thread");
	case UV_FS_EVENT: {
		auto_free char *path =
			target_text(v8->target, bytes_u64(handle, WATCHED_PATH), 1024);

		return format_string("an fs.watch() of %s", path ?: "a file");
	}
	case UV_FS_POLL:
		return format_string("an fs.watchFile()");
	case UV_IDLE:
		return format_string("a setImmediate()");
	case UV_TIMER:
		return format_string("a timer");
	case UV_SIGNAL:
		return format_string("a handler for signal %u", bytes_u32(handle, SIGNAL_NUMBER));
	default:
		return format_string("a libuv handle of type %u", type);
	}
}

static void add_handle(struct reading *reading, uint64_t address, struct bytes handle)
{
	uint32_t type = bytes_u32(handle, HANDLE_TYPE);

	if (type == UV_TIMER && is_environment_timer(reading, address)) {
		reading->timers = address;
		return;
	}
	/* Beyond a few, connections are only counted. */
	if (reading->causes.count >= CAUSES_MAX ||
	    (type == UV_TCP && !bytes_u64(handle, STREAM_ON_CONNECTION) &&
	     reading->causes.count >= NOTES_MAX))
		reading->left_out++;
	else if (type == UV_PROCESS)
		child_cause(reading, bytes_u32(handle, PROCESS_PID))->alive = true;
	else if (type == UV_TCP || type == UV_NAMED_PIPE || type == UV_TTY)
		add_stream(reading, handle, type);
	else if (type == UV_UDP)
		add_cause(reading, (int)bytes_u32(handle, UDP_FD), format_string("a socket"));
	else if (type == UV_POLL)
		add_cause(reading, (int)bytes_u32(handle, POLL_FD), format_string("a poll"));
	else
		add_cause(reading, -1, describe_other(reading->v8, handle, type));
}

/* True if the list is whole, and as many are alive in it as the loop says. */
static bool read_handles(struct reading *reading, struct bytes loop)
{
	uint64_t link = bytes_u64(loop, LOOP_HANDLES);
	uint32_t alive = 0;
	uint8_t copy[HANDLE_BYTES];
	struct bytes handle = { copy, sizeof(copy) };

	for (int i = 0; i < HANDLES_MAX; i++, link = bytes_u64(handle, HANDLE_QUEUE)) {
		uint64_t address = link - HANDLE_QUEUE;

		if (link == reading->loop + LOOP_HANDLES)
			return i && alive == bytes_u32(loop, LOOP_ACTIVE_HANDLES);
		v8_read(reading->v8, address, copy, sizeof(copy));
		if (bytes_u64(handle, HANDLE_LOOP) != reading->loop)
			break;

		uint32_t type = bytes_u32(handle, HANDLE_TYPE);

		reading->own |= type == UV_TIMER && is_environment_timer(reading, address);
		reading->checks |= type == UV_CHECK;
		reading->spawns |= type == UV_PROCESS || type == UV_NAMED_PIPE;
		if (!(~bytes_u32(handle, HANDLE_FLAGS) & (UV_ACTIVE | UV_REFERENCED))) {
			alive++;
			add_handle(reading, address, handle);
		}
	}
	return false;
}

static void put_cause(struct target *target, const char *subject, const struct cause *cause)
{
	auto_free char *on_fd =
		format_string("%s %s on fd %d", subject, cause->text ?: "", cause->fd);

	if (cause->fd >= 0)
		put_fd_note(target, cause->fd, on_fd);
	else if (cause->text)
		put_note(target, cause->count > 1 ? "%s %s, %u times." : "%s %s.", subject,
			 cause->text, cause->count);
	else if (!cause->alive)
		put_note(target, "%s the %s of child process %u%s.", subject, cause->streams,
			 cause->child,
			 cause->exited ? ", which has exited: another process holds the other end"
				       : "");
	else
		put_note(target, "%s child process %u%s%s.", subject, cause->child,
			 *cause->streams ? " and its " : "", cause->streams);
}

/* A server's connections may be many, and must not hide it or a timer. */
static void put_causes(struct reading *reading, const char *subject)
{
	size_t shown = 0;

	for (int last = 0; last <= 1; last++)
		vec_foreach(cause, &reading->causes) {
			if ((cause->text && !strcmp(cause->text, "a connection")) != last)
				continue;
			if (shown++ < NOTES_MAX)
				put_cause(reading->v8->target, subject, cause);
			else
				reading->left_out += cause->count;
		}
	if (reading->left_out)
		put_note(reading->v8->target, "%s %llu more.", subject,
			 (unsigned long long)reading->left_out);
}

/* While the child of a spawnSync() lives, its pipes add nothing. */
static bool put_child(const struct reading *reading, const char *subject)
{
	vec_foreach(cause, &reading->causes)
		if (cause->child) {
			put_cause(reading->v8->target, subject, cause);
			return true;
		}
	return false;
}

static bool try_loop(struct v8 *v8, const struct v8_stack *stack, uint64_t address,
		     const char *name)
{
	struct reading reading = { v8, address, stack->isolate, .own = false };
	bool waits = node_loop_is_waiting(stack->thread);
	uint8_t copy[LOOP_BYTES];
	struct bytes loop = { copy, sizeof(copy) };

	v8_read(v8, address, copy, sizeof(copy));
	if (!v8_is_native(bytes_u64(loop, LOOP_HANDLES)))
		return false;

	bool whole = read_handles(&reading, loop);
	/* The call's arguments are lost if a signal handler is about to run, as for a stopped
	 * child. */
	bool polled = waits && bytes_u32(loop, LOOP_EPOLL_FD) == stack->thread->args[0];
	bool synchronous = waits && reading.spawns && !reading.checks;
	bool found = whole && (synchronous || (!stack->in_script && (reading.own || polled)));
	auto_free char *subject = format_string(
		synchronous ? "A synchronous call waits for" : "%s is kept alive by", name);
	uint32_t requests = bytes_u32(loop, LOOP_REQUESTS);

	/* Last, so that many timers do not use up the reads that the handles need. */
	if (found && reading.timers && !add_timers(&reading, reading.timers))
		add_cause(&reading, -1, format_string("a timer"));
	if (requests)
		add_cause(&reading, -1,
			  format_string("%u unfinished request%s (a file, DNS, crypto, a connect "
					"or a write)",
					requests, requests > 1 ? "s" : ""));
	if (found && !(synchronous && put_child(&reading, subject)))
		put_causes(&reading, subject);
	vec_foreach(cause, &reading.causes)
		free(cause->text);
	vec_free(&reading.causes);
	return found;
}

bool node_loop_put(struct v8 *v8, const struct v8_stack *stack, const char *name)
{
	vec_foreach(word, &stack->words)
		if (v8_is_native(*word) && try_loop(v8, stack, *word, name))
			return true;
	return false;
}

/* bursar's side of the conversation. Nothing here looks inside a file or believes the helper. */
#include "symbols/symbols.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "symbols/helper.h"
#include "symbols/protocol.h"
#include "symbols/server.h"
#include "symbols/vdso.h"

#define TIMEOUT (10 * SECOND)
#define MAX_NEEDS (3 * STACK_MODULES) /* each module, its debug file and that one's supplement */
#define MAX_STRIKES 2

struct symbols {
	symbols_file_fn *find_file;
	void *context;
	struct helper helper;
	VEC(uint64_t) strikes; /* for each failure, the file that the helper had just been given */
	struct reply reply;
	size_t body_size;
};

struct symbols *symbols_new(symbols_file_fn *find_file, void *context)
{
	struct symbols *symbols = must(calloc(1, sizeof(*symbols)));

	symbols->find_file = find_file;
	symbols->context = context;
	symbols->helper = (struct helper){ .serve = serve_symbols, .timeout_ns = TIMEOUT };
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	helper_stop(&symbols->helper);
	vec_free(&symbols->strikes);
	free(symbols);
}

static int receive_reply(struct symbols *symbols)
{
	ssize_t size = helper_receive(&symbols->helper, &symbols->reply, sizeof(symbols->reply));

	if (size < 0)
		return (int)size;
	if ((size_t)size < REPLY_HEADER)
		return fail(EPROTO, "the symbol helper sent a short message");
	symbols->body_size = size - REPLY_HEADER;
	/* So every string in the body ends inside it. */
	if (symbols->body_size && symbols->reply.body[symbols->body_size - 1])
		return fail(EPROTO, "the symbol helper sent an unfinished message");
	return 0;
}

/* A file that keeps bringing the helper down is withheld, or each of its stacks would wait. */
static int send_module(struct symbols *symbols, uint64_t file)
{
	const char *path = NULL;
	int strikes = 0;

	vec_foreach(struck, &symbols->strikes)
		strikes += *struck == file;

	if (strikes >= MAX_STRIKES)
		return message_send(symbols->helper.socket, "", 1, -1);

	auto_close int vdso = file == VDSO_FILE ? vdso_open() : -1;
	int fd = file == VDSO_FILE ? vdso : symbols->find_file(symbols->context, file, &path);

	return message_send(symbols->helper.socket, "", 1, fd);
}

static int send_debug_file(struct symbols *symbols)
{
	const char *path = symbols->reply.body;
	bool allowed = symbols->body_size && !strncmp(path, DEBUG_ROOT, strlen(DEBUG_ROOT)) &&
		       !strstr(path, "..");
	auto_close int fd = allowed ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;

	return message_send(symbols->helper.socket, "", 1, fd);
}

/* Serves the helper's needs until it answers. *last is the last module that it was sent. */
static int await_stack(struct symbols *symbols, const struct raw_stack *stack, uint32_t *last)
{
	const struct reply *reply = &symbols->reply;

	for (int needs = 0; needs <= MAX_NEEDS; needs++) {
		int error = receive_reply(symbols);

		if (error || reply->kind == REPLY_STACK)
			return error;
		if (reply->kind == REPLY_NEED_DEBUG_FILE) {
			error = send_debug_file(symbols);
		} else if (reply->kind == REPLY_NEED_MODULE && reply->value < stack->module_count) {
			*last = reply->value;
			error = send_module(symbols, stack->modules[*last].file);
		} else {
			break;
		}
		if (error)
			return error;
	}
	return fail(EPROTO, "the symbol helper did not answer");
}

static json_t *take_text(const char **at)
{
	const char *text = *at;

	*at += strlen(text) + 1;
	return json_text(*text ? text : NULL);
}

static json_t *module_path(const struct symbols *symbols, uint64_t file)
{
	const char *path = NULL;

	if (file == VDSO_FILE)
		return json_text(VDSO_PATH);
	symbols->find_file(symbols->context, file, &path);
	return json_text(path);
}

static json_t *read_frames(const struct symbols *symbols, const struct raw_stack *stack)
{
	const char *at = symbols->reply.body, *end = at + symbols->body_size;
	json_t *frames = json_array(), *paths[STACK_MODULES] = { 0 };
	struct wire_frame wire;

	while (end - at > (ptrdiff_t)sizeof(wire) && json_array_size(frames) < MAX_FRAMES) {
		json_t *frame = json_object();

		memcpy(&wire, at, sizeof(wire));
		at += sizeof(wire);

		bool mapped = wire.module < stack->module_count;

		if (mapped && !paths[wire.module])
			paths[wire.module] = module_path(symbols, stack->modules[wire.module].file);
		json_object_set_new_nocheck(frame, "function", take_text(&at));
		json_object_set_new_nocheck(frame, "file", at < end ? take_text(&at) : json_null());
		json_object_set_new_nocheck(frame, "line",
					    wire.line ? json_integer(wire.line) : json_null());
		json_object_set_nocheck(frame, "module", mapped ? paths[wire.module] : json_null());
		json_object_set_new_nocheck(
			frame, "offset",
			mapped ? json_integer((json_int_t)(wire.offset & INT64_MAX)) : json_null());
		json_array_append_new(frames, frame);
	}
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		json_decref(paths[i]);
	return frames;
}

json_t *symbols_stack(struct symbols *symbols, const struct raw_stack *stack)
{
	struct request request = { .kind = REQUEST_STACK, .stack = *stack };
	uint32_t last = NO_MODULE;

	if (request.stack.module_count > STACK_MODULES)
		request.stack.module_count = STACK_MODULES;
	if (request.stack.word_count > STACK_WORDS)
		request.stack.word_count = STACK_WORDS;
	if (!helper_request(&symbols->helper, &request, sizeof(request), -1) &&
	    !await_stack(symbols, &request.stack, &last))
		return read_frames(symbols, &request.stack);
	if (last != NO_MODULE)
		*vec_push(&symbols->strikes) = stack->modules[last].file;
	helper_stop(&symbols->helper);
	return NULL;
}

struct instrumentation symbols_instrumentation(struct symbols *symbols, int fd)
{
	/* A typical slowdown with some room: too little would kill a healthy job. */
	static const struct instrumentation known[RUNTIME_COUNT] = {
		[RUNTIME_PLAIN] = { NULL, 1 },
		[RUNTIME_ASAN] = { "AddressSanitizer", 3 },
		[RUNTIME_MSAN] = { "MemorySanitizer", 4 },
		[RUNTIME_TSAN] = { "ThreadSanitizer", 10 },
		[RUNTIME_GO_RACE] = { "Go race detector", 10 },
	};
	const struct request request = { .kind = REQUEST_RUNTIME };
	const struct reply *reply = &symbols->reply;

	if (fd < 0)
		return known[RUNTIME_PLAIN];
	if (!helper_request(&symbols->helper, &request, sizeof(request), fd) &&
	    !receive_reply(symbols) && reply->kind == REPLY_RUNTIME && reply->value < RUNTIME_COUNT)
		return known[reply->value];
	helper_stop(&symbols->helper);
	return known[RUNTIME_PLAIN];
}

/* bursar's side of protocol.h. Nothing here parses a file or trusts the helper. */
#include "symbols/symbols.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "symbols/debug_link.h"
#include "symbols/helper.h"
#include "symbols/protocol.h"
#include "symbols/server.h"
#include "symbols/vdso.h"

#define TIMEOUT (10 * SECOND)
/* Each module, the places of its debug file, and that one's supplement. */
#define MAX_NEEDS ((3 + LINK_PLACES) * STACK_MODULES)
#define MAX_FAILURES 2

struct symbols {
	symbols_file_fn *find_file;
	void *context;
	struct helper helper;
	VEC(uint64_t) suspects; /* for each failure, the file that the helper had just been given */
	struct reply reply;
	size_t body_size;
};

struct symbols *symbols_new(symbols_file_fn *find_file, void *context)
{
	struct symbols *symbols = must(calloc(1, sizeof(*symbols)));

	symbols->find_file = find_file;
	symbols->context = context;
	symbols->helper = (struct helper){ .name = SYMBOL_HELPER_NAME, .timeout_ns = TIMEOUT };
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	helper_stop(&symbols->helper);
	vec_free(&symbols->suspects);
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
	const char *path = nullptr;
	int failures = 0;

	vec_foreach(suspect, &symbols->suspects)
		failures += *suspect == file;

	if (failures >= MAX_FAILURES)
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

static int send_linked_file(struct symbols *symbols, uint64_t file, enum link_place place)
{
	const char *path = nullptr;
	int module = symbols->find_file(symbols->context, file, &path);
	auto_close int fd =
		symbols->body_size ? debug_link_open(module, path, place, symbols->reply.body) : -1;

	return message_send(symbols->helper.socket, "", 1, fd);
}

/* Serves the helper's needs until it answers. *last is the last module that it was sent. */
static int await_stack(struct symbols *symbols, const struct raw_stack *stack,
		       const struct python_frames *python, uint32_t *last)
{
	const struct reply *reply = &symbols->reply;

	for (int needs = 0; needs <= MAX_NEEDS + PYTHON_FRAMES; needs++) {
		int error = receive_reply(symbols);

		if (error || reply->kind == REPLY_STACK)
			return error;
		if (reply->kind == REPLY_NEED_DEBUG_FILE) {
			error = send_debug_file(symbols);
		} else if (reply->kind == REPLY_NEED_DEBUG_LINK &&
			   reply->value / LINK_PLACES < stack->module_count) {
			error = send_linked_file(symbols,
						 stack->modules[reply->value / LINK_PLACES].file,
						 reply->value % LINK_PLACES);
		} else if (reply->kind == REPLY_NEED_MODULE && reply->value < stack->module_count) {
			*last = reply->value;
			error = send_module(symbols, stack->modules[*last].file);
		} else if (reply->kind == REPLY_NEED_CODE && python &&
			   reply->value < PYTHON_FRAMES) {
			const struct iovec *code = &python->codes[reply->value];

			error = message_send(symbols->helper.socket, code->iov_base ?: "",
					     code->iov_len ?: 1, -1);
		} else {
			break;
		}
		if (error)
			return error;
	}
	return fail(EPROTO, "the symbol helper did not answer");
}

static char *clean_copy(const char *text)
{
	return text && *text ? text_clean(text, strlen(text)) : nullptr;
}

static char *take_text(const char **at, const char *end)
{
	const char *text = *at < end ? *at : "";

	*at += strlen(text) + 1;
	return clean_copy(text);
}

static char *module_path(const struct symbols *symbols, uint64_t file)
{
	const char *path = VDSO_PATH;

	if (file != VDSO_FILE)
		symbols->find_file(symbols->context, file, &path);
	return clean_copy(path);
}

static void read_frames(const struct symbols *symbols, const struct raw_stack *raw,
			struct stack *stack)
{
	const char *at = symbols->reply.body, *end = at + symbols->body_size;
	struct wire_frame wire;

	while (end - at > (ptrdiff_t)sizeof(wire) &&
	       stack->frames.count < MAX_FRAMES + PYTHON_FRAMES) {
		struct frame *frame = vec_push(&stack->frames);

		memcpy(&wire, at, sizeof(wire));
		at += sizeof(wire);
		frame->function = take_text(&at, end);
		frame->file = take_text(&at, end);
		frame->line = wire.line;
		frame->kind = wire.kind % FRAME_KIND_COUNT;
		frame->offset = wire.offset & INT64_MAX;
		frame->mapped = wire.module < raw->module_count;
		if (frame->mapped)
			frame->module = module_path(symbols, raw->modules[wire.module].file);
	}
}

int symbols_stack(struct symbols *symbols, const struct raw_stack *raw,
		  const struct python_frames *python, struct stack *stack)
{
	struct request request = { .kind = REQUEST_STACK, .stack = *raw };
	uint32_t last = NO_MODULE;

	if (python)
		request.python = python->raw;
	request.stack.module_count = MIN(raw->module_count, STACK_MODULES);
	request.stack.word_count = MIN(raw->word_count, STACK_WORDS);

	int error = helper_request(&symbols->helper, &request, sizeof(request), -1)
			    ?: await_stack(symbols, &request.stack, python, &last);

	if (!error) {
		read_frames(symbols, &request.stack, stack);
		return 0;
	}
	if (last != NO_MODULE)
		*vec_push(&symbols->suspects) = raw->modules[last].file;
	helper_stop(&symbols->helper);
	return error;
}

struct instrumentation symbols_instrumentation(struct symbols *symbols, int fd)
{
	/* A typical slowdown with some room: too little would kill a healthy job. */
	static const struct instrumentation known[RUNTIME_COUNT] = {
		[RUNTIME_PLAIN] = { nullptr, 1 },
		[RUNTIME_ASAN] = { "AddressSanitizer", 3 },
		[RUNTIME_MSAN] = { "MemorySanitizer", 4 },
		[RUNTIME_TSAN] = { "ThreadSanitizer", SCALE_MAX },
		[RUNTIME_GO_RACE] = { "Go race detector", SCALE_MAX },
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

struct allocator symbols_allocator(struct symbols *symbols, int fd)
{
	const struct request request = { .kind = REQUEST_ALLOCATOR };
	struct allocator allocator = {};

	if (fd < 0)
		return allocator;
	if (!helper_request(&symbols->helper, &request, sizeof(request), fd) &&
	    !receive_reply(symbols) && symbols->reply.kind == REPLY_ALLOCATOR &&
	    symbols->body_size > sizeof(allocator))
		memcpy(&allocator, symbols->reply.body, sizeof(allocator));
	else
		helper_stop(&symbols->helper);
	return allocator;
}

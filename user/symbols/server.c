#include "symbols/server.h"

#include <malloc.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "symbols/allocator.h"
#include "symbols/elf_file.h"
#include "symbols/image.h"
#include "symbols/protocol.h"
#include "symbols/runtime.h"
#include "symbols/sandbox.h"
#include "symbols/script.h"

#define MAX_IMAGES 64
#define CACHED_CODES 128
#define CACHE_BYTES (512UL << 20)

struct cached_image {
	uint64_t file, last_request;
	struct image *image;
};

struct server {
	uint64_t requests;
	struct request request;
	uint32_t unavailable; /* a bit for each module of this request that bursar could not send */
	VEC(struct cached_image) cache;
	struct cached_code {
		uint64_t id;
		struct python_code code;
	} codes[CACHED_CODES]; /* direct-mapped */
	struct reply need, answer;
	size_t answer_size;
	bool answer_is_full;
};

static bool ask(struct server *server, enum reply_kind kind, uint32_t value, size_t body_size)
{
	server->need.kind = kind;
	server->need.value = value;
	return !message_send(SANDBOX_SOCKET, &server->need, REPLY_HEADER + body_size, -1);
}

static int ask_for_fd(struct server *server, enum reply_kind kind, uint32_t value, size_t body_size)
{
	char byte;
	int fd = -1;

	if (ask(server, kind, value, body_size))
		message_receive(SANDBOX_SOCKET, &byte, 1, &fd, 0);
	return fd;
}

static int open_debug_file(void *context, const char *path, const struct image *linking,
			   enum link_place place)
{
	struct server *server = context;
	size_t size = strlen(path) + 1;

	if (size > sizeof(server->need.body))
		return -1;
	memcpy(server->need.body, path, size);
	if (!linking)
		return ask_for_fd(server, REPLY_NEED_DEBUG_FILE, 0, size);
	vec_foreach(entry, &server->cache)
		for (uint32_t i = 0;
		     entry->image == linking && i < server->request.stack.module_count; i++)
			if (server->request.stack.modules[i].file == entry->file)
				return ask_for_fd(server, REPLY_NEED_DEBUG_LINK,
						  i * LINK_PLACES + place, size);
	return -1;
}

static bool cache_is_full(const struct server *server)
{
	struct mallinfo2 heap = mallinfo2();

	return server->cache.count >= MAX_IMAGES || heap.uordblks + heap.hblkhd > CACHE_BYTES;
}

/* The images of the request in hand are never the oldest of more than STACK_MODULES. */
static void make_room(struct server *server)
{
	while (server->cache.count > STACK_MODULES && cache_is_full(server)) {
		struct cached_image *oldest = server->cache.items;

		vec_foreach(entry, &server->cache)
			if (entry->last_request < oldest->last_request)
				oldest = entry;
		image_free(oldest->image);
		*oldest = server->cache.items[--server->cache.count];
	}
}

static struct image *find_image(void *context, uint32_t module)
{
	struct server *server = context;
	uint64_t file = server->request.stack.modules[module].file;

	vec_foreach(entry, &server->cache) {
		if (entry->file == file) {
			entry->last_request = server->requests;
			return entry->image;
		}
	}
	if (server->unavailable & 1U << module)
		return nullptr;

	auto_close int fd = ask_for_fd(server, REPLY_NEED_MODULE, module, 0);

	if (fd < 0) {
		server->unavailable |= 1U << module;
		return nullptr;
	}
	make_room(server);

	struct image *image = image_open(fd, open_debug_file, server);

	*vec_push(&server->cache) = (struct cached_image){ file, server->requests, image };
	return image;
}

static const struct python_code *find_code(void *context, uint32_t frame)
{
	struct server *server = context;
	uint64_t id = server->request.python.frames[frame].code;
	struct cached_code *cached = &server->codes[id % CACHED_CODES];
	auto_close int fd = -1;

	if (cached->id != id) {
		bool came = ask(server, REPLY_NEED_CODE, frame, 0) &&
			    message_receive(SANDBOX_SOCKET, &cached->code, sizeof(cached->code),
					    &fd, 0) > 1;

		cached->id = came ? id : 0;
	}
	return cached->id ? &cached->code : nullptr;
}

static void put_frame(void *context, const struct unwound_frame *frame, const struct place *place,
		      enum frame_kind kind)
{
	struct server *server = context;
	struct wire_frame wire = { frame->offset, frame->module, place->line, kind };
	const char *function = place->function ? place->function : "";
	const char *file = place->file ? place->file : "";
	size_t needed = sizeof(wire) + strlen(function) + strlen(file) + 2;

	server->answer_is_full |= needed > sizeof(server->answer.body) - server->answer_size;
	if (server->answer_is_full)
		return;

	char *at = mempcpy(server->answer.body + server->answer_size, &wire, sizeof(wire));

	stpcpy(stpcpy(at, function) + 1, file);
	server->answer_size += needed;
}

static void answer_stack(struct server *server)
{
	struct script_source source = { &server->request, server, find_image, find_code,
					put_frame };
	struct unwound_frame frames[MAX_FRAMES];
	size_t count = unwind(&server->request.stack, find_image, server, frames);

	server->answer.kind = REPLY_STACK;
	script_merge(&source, frames, count);
}

static void answer_allocator(struct server *server, int fd)
{
	struct allocator allocator = allocator_of(fd);

	server->answer.kind = REPLY_ALLOCATOR;
	*(char *)mempcpy(server->answer.body, &allocator, sizeof(allocator)) = '\0';
	server->answer_size = sizeof(allocator) + 1;
}

static bool serve_request(struct server *server)
{
	auto_close int fd = -1;

	if (message_receive(SANDBOX_SOCKET, &server->request, sizeof(server->request), &fd, 0) <= 0)
		return false;
	server->requests++;
	server->unavailable = server->answer_size = server->answer_is_full = 0;
	if (server->request.kind == REQUEST_STACK) {
		vec_foreach(entry, &server->cache)
			image_trim(entry->image);
		answer_stack(server);
	} else if (server->request.kind == REQUEST_ALLOCATOR) {
		answer_allocator(server, fd);
	} else {
		Elf *elf = elf_file_open(fd);

		server->answer.kind = REPLY_RUNTIME;
		server->answer.value = elf ? runtime_of(elf) : RUNTIME_PLAIN;
		elf_end(elf);
	}
	return !message_send(SANDBOX_SOCKET, &server->answer, REPLY_HEADER + server->answer_size,
			     -1);
}

int serve_symbols(void)
{
	static struct server server;

	if (sandbox_enter(SYMBOL_HELPER_NAME)) {
		warn_user("cannot start the symbol helper: %s", failure());
		return EXIT_OWN_ERROR;
	}
	while (serve_request(&server))
		;
	return 0;
}

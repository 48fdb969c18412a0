#include "runtimes/client.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/message.h"
#include "base/procfs.h"
#include "base/text.h"
#include "leaks/mappings.h"
#include "leaks/sockets.h"

#define SOCKET_LINK "socket:["

/* Beside the executable, these are what a runtime lives in. */
static const char *const libraries[] = { "libjvm.so*", "libnode.so*", "libpython3*.so*" };

struct helper dump_helper(uint64_t timeout_ns)
{
	return (struct helper){ .name = DUMP_HELPER_NAME, .timeout_ns = timeout_ns };
}

/* The workload can make a path lead anywhere, and merely opening a device or a FIFO has effects. */
static int open_mapped(int dir, const char *path, const struct mapping *mapping)
{
	auto_close int found = openat(dir, path, O_PATH | O_CLOEXEC);
	auto_free char *again = format_string("/proc/self/fd/%d", found);
	struct stat status;

	if (found < 0 || fstat(found, &status) || !S_ISREG(status.st_mode) ||
	    (uint32_t)status.st_ino != (uint32_t)mapping->id.inode)
		return -1;
	return open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static void add_module(struct dump_request *request, int fds[DUMP_MODULES], int dir,
		       const struct mappings *mappings, const char *pattern)
{
	auto_free char *exe = procfs_link(dir, "exe");

	vec_foreach(mapping, &mappings->list) {
		/* V8 maps a part of its own file a second time, near the code that it compiles. */
		if (mapping->offset || (pattern ? fnmatch(pattern, basename(mapping->path), 0)
						: strcmp(mapping->path, exe ?: "?")))
			continue;

		auto_free char *path = format_string(pattern ? "root%s" : "exe", mapping->path);

		request->starts[request->module_count] = mapping->id.base;
		fds[request->module_count++] = open_mapped(dir, path, mapping);
		return;
	}
}

static char *ask(struct helper *helper, struct dump_request *request, int memory, const int *fds)
{
	auto_free char *text = nullptr;
	size_t size = 0;
	char byte;

	if (helper_request(helper, request, sizeof(*request), memory))
		return nullptr;
	for (uint32_t i = 0; i < request->module_count; i++)
		if (helper_receive(helper, &byte, 1) < 0 ||
		    message_send(helper->socket, "", 1, fds[i]))
			return nullptr;
	while (size < DUMP_BYTES_MAX) {
		text = must(realloc(text, size + DUMP_PART_BYTES));

		ssize_t got = helper_receive(helper, text + size, DUMP_PART_BYTES);

		if (got < 0)
			break;
		size += got;
		if (!text[size - 1])
			return take(text);
		if (message_send(helper->socket, "", 1, -1))
			break;
	}
	return nullptr;
}

static char *take_text(char **rest)
{
	const char *text = strsep(rest, "\n");

	return text && *text ? text_clean(text, strlen(text)) : nullptr;
}

static uint32_t take_number(char **rest)
{
	return strtoul(strsep(rest, "\n") ?: "", nullptr, 10);
}

static char *take_fd_note(char **rest, int dir, struct socket_tables **sockets)
{
	int fd = (int)take_number(rest);
	auto_free char *sentence = take_text(rest), *link = format_string("fd/%d", fd);
	auto_free char *path = procfs_link(dir, link);
	bool is_socket = path && !strncmp(path, SOCKET_LINK, strlen(SOCKET_LINK));
	auto_free char *ends =
		is_socket ? socket_describe(sockets, dir, fd,
					    strtoull(path + strlen(SOCKET_LINK), nullptr, 10))
			  : nullptr;
	auto_free char *note =
		format_string(path ? "%s: %s." : "%s.", sentence ?: "", ends ?: path);

	return text_clean(note, strlen(note));
}

static void parse(struct runtime_dump *dump, char *rest, int dir)
{
	struct socket_tables *sockets = nullptr;
	struct runtime_thread *thread = nullptr;

	while (rest && *rest) {
		char record = *rest++;

		if (record == RECORD_RUNTIME && !dump->runtime) {
			dump->runtime = take_text(&rest);
		} else if (record == RECORD_NOTE) {
			*vec_push(&dump->notes) = take_text(&rest) ?: must(strdup(""));
		} else if (record == RECORD_FD_NOTE) {
			*vec_push(&dump->notes) = take_fd_note(&rest, dir, &sockets);
		} else if (record == RECORD_THREAD) {
			thread = vec_push(&dump->threads);
			thread->tid = take_number(&rest);
			thread->count = take_number(&rest);
			thread->role = take_number(&rest) % ROLE_COUNT;
			thread->name = take_text(&rest);
			thread->doing = take_text(&rest);
			thread->stack = stack_new(0);
			thread->stack->named = true;
		} else if (record == RECORD_FRAME && thread) {
			struct frame *frame = vec_push(&thread->stack->frames);

			frame->kind = FRAME_SCRIPT;
			frame->line = take_number(&rest);
			frame->function = take_text(&rest);
			frame->file = take_text(&rest);
		} else {
			break;
		}
	}
	socket_tables_free(sockets);
}

bool runtime_dump_take(struct helper *helper, struct dump_request *request,
		       struct runtime_dump *dump)
{
	auto_close int dir = procfs_open((pid_t)request->pid);
	auto_close int memory = openat(dir, "mem", O_RDONLY | O_CLOEXEC);
	auto_mappings struct mappings mappings = {};
	int fds[DUMP_MODULES] = { -1, -1, -1, -1 };

	*dump = (struct runtime_dump){ .pid = (pid_t)request->pid };
	if (memory < 0 || mappings_read(&mappings, dir, false))
		return false;
	add_module(request, fds, dir, &mappings, nullptr);
	for (size_t i = 0; i < ARRAY_SIZE(libraries) && request->module_count; i++)
		add_module(request, fds, dir, &mappings, libraries[i]);

	auto_free char *text = ask(helper, request, memory, fds);

	for (uint32_t i = 0; i < request->module_count; i++)
		cleanup_fd(&fds[i]);
	if (!text) {
		helper_stop(helper);
		*vec_push(&dump->notes) =
			format_string("Its runtime could not be read, so its frames are native.");
		return true;
	}
	parse(dump, text, dir);
	return *text;
}

/* The sandboxed side of protocol.h. */
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "runtimes/jvm.h"
#include "runtimes/go.h"
#include "runtimes/node.h"
#include "runtimes/python.h"
#include "symbols/elf_file.h"
#include "symbols/sandbox.h"

static runtime_reader_fn *const readers[] = {
	read_jvm, read_go, read_python, read_node, nullptr,
};

static struct target_module open_module(int fd, uint64_t start)
{
	Elf *elf = elf_file_open(fd);
	GElf_Phdr segment;

	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			return (struct target_module){ elf, start - (segment.p_vaddr -
								     segment.p_offset) };
	elf_end(elf);
	return (struct target_module){};
}

/* Answers the last message, and waits for the next. */
static bool exchange(const char *bytes, size_t size, int *fd)
{
	char byte;

	return !message_send(SANDBOX_SOCKET, bytes, size, -1) &&
	       message_receive(SANDBOX_SOCKET, &byte, 1, fd, 0) > 0;
}

static bool serve_request(void)
{
	static struct target target;
	auto_close int memory = -1;
	auto_free char *dump = nullptr;
	int fd;

	target = (struct target){};
	if (message_receive(SANDBOX_SOCKET, &target.request, sizeof(target.request), &memory, 0) <=
	    0)
		return false;
	target.memory = memory;
	for (uint32_t i = 0; i < target.request.module_count; i++) {
		if (!exchange("", 1, &fd))
			return false;
		target.modules[i] = open_module(fd, target.request.starts[i]);
		cleanup_fd(&fd);
	}
	target.out = open_text(&dump);
	for (runtime_reader_fn *const *reader = readers; *reader && !(*reader)(&target); reader++)
		;
	fclose(target.out);
	for (uint32_t i = 0; i < DUMP_MODULES; i++)
		elf_end(target.modules[i].elf);

	const char *part = dump;

	for (; strnlen(part, DUMP_PART_BYTES) == DUMP_PART_BYTES; part += DUMP_PART_BYTES)
		if (!exchange(part, DUMP_PART_BYTES, &fd))
			return false;
	return !message_send(SANDBOX_SOCKET, part, strlen(part) + 1, -1);
}

int serve_dumps(void)
{
	if (sandbox_enter(DUMP_HELPER_NAME)) {
		warn_user("cannot start the helper that reads runtimes: %s", failure());
		return EXIT_OWN_ERROR;
	}
	while (serve_request())
		;
	return 0;
}

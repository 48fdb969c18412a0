#include "runtimes/target.h"

#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "symbols/elf_file.h"

#define TEXT_MAX 4096

bool target_read(const struct target *target, uint64_t address, void *to, size_t size)
{
	return pread(target->memory, to, size, (off_t)address) == (ssize_t)size;
}

uint64_t target_number(const struct target *target, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return target_read(target, address, &number, MIN(size, sizeof(number))) ? number : 0;
}

char *target_text(const struct target *target, uint64_t address, size_t length)
{
	char text[TEXT_MAX];
	ssize_t got = pread(target->memory, text, MIN(length, sizeof(text)), (off_t)address);

	return got < 0 ? nullptr : must(strndup(text, got));
}

static uint64_t symbol_in(const struct target_module *module, uint32_t table, const char *wanted)
{
	struct elf_symbols symbols = elf_symbols(module->elf, table);
	const char *name;
	GElf_Sym symbol;

	while (elf_next_symbol(&symbols, &symbol, &name))
		if (symbol.st_shndx != SHN_UNDEF && !strcmp(name, wanted))
			return symbol.st_value + module->bias;
	return 0;
}

uint64_t target_symbol(const struct target *target, const char *name)
{
	uint64_t address = 0;

	for (uint32_t i = 0; i < DUMP_MODULES && !address; i++)
		if (target->modules[i].elf)
			address = symbol_in(&target->modules[i], SHT_DYNSYM, name)
					  ?: symbol_in(&target->modules[i], SHT_SYMTAB, name);
	return address;
}

const struct target_thread *target_thread(const struct target *target, uint32_t inner_tid)
{
	for (uint32_t i = 0; i < target->request.thread_count; i++)
		if (target->request.threads[i].inner_tid == inner_tid)
			return &target->request.threads[i];
	return nullptr;
}

static void put_field(struct target *target, const char *text)
{
	auto_free char *clean = text_clean(text ?: "", strlen(text ?: ""));

	fprintf(target->out, "%s\n", clean);
}

void put_runtime(struct target *target, const char *name)
{
	fputc(RECORD_RUNTIME, target->out);
	put_field(target, name);
}

void put_thread(struct target *target, uint32_t tid, uint32_t count, enum thread_role role,
		const char *name, const char *doing)
{
	fprintf(target->out, "%c%u\n%u\n%d\n", RECORD_THREAD, tid, count, role);
	put_field(target, name);
	put_field(target, doing);
}

void put_frame(struct target *target, const char *function, const char *file, uint32_t line)
{
	fprintf(target->out, "%c%u\n", RECORD_FRAME, line);
	put_field(target, function);
	put_field(target, file);
}

void put_note(struct target *target, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	auto_free char *note = format_list(format, args);

	va_end(args);
	fputc(RECORD_NOTE, target->out);
	put_field(target, note);
}

void put_fd_note(struct target *target, int fd, const char *sentence)
{
	fprintf(target->out, "%c%d\n", RECORD_FD_NOTE, fd);
	put_field(target, sentence);
}

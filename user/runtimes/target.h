/*
 * What a reader of a runtime has to work with, in the sandbox. All that it reads is hostile, and a
 * wrong line is worse than none: when anything does not add up, it stops and adds a note.
 */
#pragma once

#include <gelf.h>
#include <stdio.h>

#include "symbols/runtime_dump.h"
#include "runtimes/protocol.h"

struct target_module {
	Elf *elf;      /* or nullptr */
	uint64_t bias; /* what the loader has added to its addresses */
};

struct target {
	struct dump_request request;
	int memory;
	struct target_module modules[DUMP_MODULES];
	FILE *out;
};

bool target_read(const struct target *target, uint64_t address, void *to, size_t size);
/* An unsigned number of up to 8 bytes; 0 if it cannot be read. */
uint64_t target_number(const struct target *target, uint64_t address, size_t size);
/* At most `length` bytes, up to a NUL. nullptr if it cannot be read. */
char *target_text(const struct target *target, uint64_t address, size_t length);
/* The address of a symbol that one of the modules defines, or 0. */
uint64_t target_symbol(const struct target *target, const char *name);
/* By the id that the process itself knows, or nullptr. */
const struct target_thread *target_thread(const struct target *target, uint32_t inner_tid);

static inline uint64_t target_word(const struct target *target, uint64_t address)
{
	return target_number(target, address, sizeof(uint64_t));
}

/* A dump begins with its runtime. Frames follow their thread, innermost first. Texts may be
 * nullptr.
 */
void put_runtime(struct target *target, const char *name);
void put_thread(struct target *target, uint32_t tid, uint32_t count, enum thread_role role,
		const char *name, const char *doing);
void put_frame(struct target *target, const char *function, const char *file, uint32_t line);
void put_note(struct target *target, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The sentence has no full stop: what the process has open at `fd` is added to it. */
void put_fd_note(struct target *target, int fd, const char *sentence);

/* Returns false, having put nothing, if the process does not run on this runtime. */
typedef bool runtime_reader_fn(struct target *target);

/* The helper's main function. */
int serve_dumps(void);

/* What is in CPython's ELF files and code objects. For the sandbox only. */
#pragma once

#include <gelf.h>

#include "bpf/python_types.h"
#include "symbols/bytes.h"
#include "symbols/names.h"

struct python_build {
	bool is_interpreter;
	bool supported;
	uint32_t minor; /* 0 before 3.10 */
	char name[48];	/* "Python 3.13.1, free-threaded" */
};

struct python_build python_build_of(Elf *elf);

/* A new UTF-8 string from a str's characters, or nullptr if it has none. */
char *python_text(struct bytes characters, size_t width);

/* Where an instruction of that code is. The caller frees the strings. */
struct place python_place(const struct python_code *code, uint32_t minor, int32_t instruction);

#include "symbols/allocator.h"

#include "base/arch.h"
#include "base/memory.h"
#include "base/x86.h"
#include "symbols/elf_file.h"

#define BASIC_FUNCTIONS 4

/*
 * malloc() is first. The operators count only in a file that has it: those of a C++ library call
 * malloc() and free(), as Rust's default allocator does, and jemalloc's own do not.
 */
static const struct {
	const char *name;
	enum heap_call call;
} functions[] = {
	{ "malloc", HEAP_MALLOC },
	{ "calloc", HEAP_CALLOC },
	{ "realloc", HEAP_REALLOC },
	{ "free", HEAP_FREE },
	{ "posix_memalign", HEAP_POSIX_MEMALIGN },
	{ "aligned_alloc", HEAP_MEMALIGN },
	{ "memalign", HEAP_MEMALIGN },
	{ "valloc", HEAP_MALLOC },
	{ "pvalloc", HEAP_MALLOC },
	{ "free_sized", HEAP_FREE },
	{ "free_aligned_sized", HEAP_FREE },
	{ "mallocx", HEAP_MALLOC },
	{ "rallocx", HEAP_REALLOC },
	{ "dallocx", HEAP_FREE },
	{ "sdallocx", HEAP_FREE },
	{ "_Znwm", HEAP_NEW },
	{ "_Znam", HEAP_NEW },
	{ "_ZnwmRKSt9nothrow_t", HEAP_NEW },
	{ "_ZnamRKSt9nothrow_t", HEAP_NEW },
	{ "_ZdlPv", HEAP_FREE },
	{ "_ZdaPv", HEAP_FREE },
	{ "_ZdlPvm", HEAP_FREE },
	{ "_ZdaPvm", HEAP_FREE },
	{ "_ZdlPvRKSt9nothrow_t", HEAP_FREE },
	{ "_ZdaPvRKSt9nothrow_t", HEAP_FREE },
	{ "_ZdlPvSt11align_val_t", HEAP_FREE },
	{ "_ZdaPvSt11align_val_t", HEAP_FREE },
	{ "_ZdlPvmSt11align_val_t", HEAP_FREE },
	{ "_ZdaPvmSt11align_val_t", HEAP_FREE },
};

static_assert(ARRAY_SIZE(functions) <= ALLOCATOR_FUNCTIONS);

enum heap_call allocator_call(unsigned function)
{
	return function < ARRAY_SIZE(functions) ? functions[function].call : HEAP_NO_CALL;
}

bool allocator_is_basic(unsigned function)
{
	return function < BASIC_FUNCTIONS;
}

/* A jemalloc that is linked into a program often has a prefix. Returns -1 for another name. */
static int function_named(const char *name)
{
	static const char *const prefixes[] = { "je_", "_rjem_" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
			name += strlen(prefixes[i]);
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		if (!strcmp(name, functions[i].name))
			return (int)i;
	return -1;
}

static uint64_t offset_of(Elf *elf, uint64_t address)
{
	const uint8_t *code = elf_bytes_at(elf, address).data;

	return code ? code - elf_file_bytes(elf).data : 0;
}

struct return_search {
	Elf *elf;
	struct allocator_function *function;
	size_t count;
};

static uint64_t read_code(void *elf, uint64_t address, size_t size)
{
	return bytes_number(elf_bytes_at(elf, address), 0, size);
}

static bool note_return(void *context, const struct x86_state *state)
{
	struct return_search *search = context;

	/* With another stack pointer, the path has run on past a call that does not return. */
	if (state->flow == X86_RETURN && !state->sp && search->count < ALLOCATOR_RETURNS)
		search->function->returns[search->count++] = offset_of(search->elf, state->ip - 1);
	return true;
}

static struct allocator_function describe(Elf *elf, uint64_t address, enum heap_call call)
{
	struct allocator_function function = { .entry = offset_of(elf, address) };

	if (call == HEAP_NEW && ELF_MACHINE == EM_X86_64)
		x86_follow((struct x86_memory){ elf, read_code },
			   (struct x86_state){ .ip = address }, note_return,
			   &(struct return_search){ elf, &function, 0 });
	return function;
}

static void read_symbols(struct allocator *allocator, Elf *elf, uint32_t table)
{
	struct elf_symbols symbols = elf_symbols(elf, table);
	const char *name;
	GElf_Sym symbol;

	while (elf_next_symbol(&symbols, &symbol, &name)) {
		int index = function_named(name);

		if (index >= 0 && table == SHT_DYNSYM)
			allocator->named |= 1U << index;
		if (index >= 0 && symbol.st_shndx != SHN_UNDEF &&
		    GELF_ST_TYPE(symbol.st_info) == STT_FUNC && !allocator->functions[index].entry)
			allocator->functions[index] =
				describe(elf, symbol.st_value, functions[index].call);
	}
}

struct allocator allocator_of(int fd)
{
	struct allocator allocator = {};
	Elf *elf = elf_file_open(fd);
	GElf_Ehdr header;

	if (gelf_getehdr(elf, &header) && header.e_machine == ELF_MACHINE) {
		read_symbols(&allocator, elf, SHT_DYNSYM);
		read_symbols(&allocator, elf, SHT_SYMTAB);
	}
	elf_end(elf);
	return allocator.functions[0].entry ? allocator
					    : (struct allocator){ .named = allocator.named };
}

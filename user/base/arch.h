/*
 * All that user space assumes of the CPU. A port adds a branch here, and one in bpf/arch.h. Page
 * size comes from sysconf(), and memory ordering from the compiler's __atomic functions.
 */
#pragma once

#include <elf.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#if defined(__x86_64__)

#define ELF_MACHINE EM_X86_64

/* open(), dup2(), poll() and others that newer ports have only as openat(), dup3() and ppoll(). */
#define HAS_LEGACY_SYSCALLS 1

/* The numbers that a 32-bit program uses. */
enum {
	COMPAT_READ = 3,
	COMPAT_WRITE = 4,
	COMPAT_OPEN = 5,
	COMPAT_CREAT = 8,
	COMPAT_DUP2 = 63,
	COMPAT_SOCKETCALL = 102,
	COMPAT_IPC = 117,
	COMPAT_WRITEV = 146,
	COMPAT_OPENAT = 295,
	COMPAT_DUP3 = 330,
	COMPAT_SEMGET = 393,
	COMPAT_SHMGET = 395,
	COMPAT_MSGGET = 399,
	COMPAT_OPENAT2 = 437,
};

enum {
	DWARF_BX = 3,
	DWARF_BP = 6,
	DWARF_SP = 7,
	DWARF_IP = 16,
};

#define SYSCALL_OPCODE 0x050f
#define SYSCALL_LENGTH 2
#define CALL_LENGTH_MAX 7 /* without prefixes, which come first and do not matter */

/* Whether this is exactly one `call *operand`. */
static inline bool is_indirect_call(const uint8_t *code, size_t length)
{
	if (length < 2 || code[0] != 0xff || (code[1] >> 3 & 7) != 2)
		return false;

	uint8_t mode = code[1] >> 6, base = code[1] & 7;
	bool indexed = mode != 3 && base == 4;

	if (indexed && length > 2)
		base = code[2] & 7;
	if (mode == 2 || (mode == 0 && base == 5))
		return length == 6U + indexed;
	return length == 2U + indexed + (mode == 1);
}

static inline bool is_direct_call(const uint8_t *code, size_t length)
{
	return length == 5 && code[0] == 0xe8;
}

/* One round of a busy wait. */
static inline void cpu_relax(void)
{
	__builtin_ia32_pause();
}

#else
#error "bursar has not been ported to this CPU"
#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * All that the BPF programs assume of the CPU: registers, syscall numbers, page size and memory
 * ordering. A port adds a branch here, and one in user/base/arch.h.
 */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_helpers.h>

#define SMALLEST_PAGE 4096 /* on any CPU */

/* What an unwinder starts from. */
struct frame_registers {
	__u64 ip, sp, bp;
	__u64 bx; /* the other register through which compilers may find a frame */
};

#if defined(__TARGET_ARCH_x86)

#define PAGE_SIZE 4096
#define HIGHEST_USER_ADDRESS (1ULL << 47)
#define SYS_EXIT_GROUP 231
#define SYS_VFORK 58
#define SYSCALL_PREFIX "__x64_sys_" /* of the kernel's function for each */

#define TS_COMPAT 0x2
#define USER_CS_64 0x33

/* Loads keep their order, and so do stores, so only the compiler must be held back. */
#define store_release(pointer, value) \
	({                            \
		barrier();            \
		*(pointer) = (value); \
	})
#define load_acquire(pointer)                                            \
	({                                                               \
		auto loaded = *(volatile typeof(*(pointer)) *)(pointer); \
		barrier();                                               \
		loaded;                                                  \
	})

/* Part of the ptrace ABI, so it needs no relocation. */
struct pt_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};

static __always_inline bool in_32_bit_syscall(struct task_struct *task)
{
	return task->thread_info.status & TS_COMPAT;
}

static __always_inline bool runs_64_bit_code(const struct pt_regs *regs)
{
	return regs->cs == USER_CS_64;
}

/* Negative outside a syscall, and after sigreturn. */
static __always_inline __s64 syscall_number(const struct pt_regs *regs)
{
	return (__s64)regs->orig_ax;
}

/* Of a 64-bit syscall, also at its exit. `index` is a constant from 0 to 4. */
static __always_inline __u64 syscall_argument(const struct pt_regs *regs, int index)
{
	return index == 0   ? regs->di
	       : index == 1 ? regs->si
	       : index == 2 ? regs->dx
	       : index == 3 ? regs->r10
			    : regs->r8;
}

/* Of a syscall of either width. */
static __always_inline __u64 first_argument(struct task_struct *task, const struct pt_regs *regs)
{
	__u64 di = regs->di, bx = regs->bx;

	barrier_var(di);
	return in_32_bit_syscall(task) ? bx : di;
}

/* At a function's first instruction. `index` is a constant from 0 to 2. */
static __always_inline __u64 function_argument(const struct pt_regs *regs, int index)
{
	return index == 0 ? regs->di : index == 1 ? regs->si : regs->dx;
}

static __always_inline __u64 function_result(const struct pt_regs *regs)
{
	return regs->ax;
}

static __always_inline struct frame_registers frame_registers(const struct pt_regs *regs)
{
	return (struct frame_registers){ regs->ip, regs->sp, regs->bp, regs->bx };
}

/* What pthread_self() returns. Thread-local variables lie below it. */
static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return task->thread.fsbase;
}

/*
 * The address from which to unwind the current thread. vfork() keeps its return address in a
 * register, out of the child's reach, so the stack is already its caller's and starts at the call.
 */
static __always_inline __u64 unwinding_start(const struct pt_regs *regs)
{
	const __u64 call_vfork = 0x050f0000003ab8, pop_di = 0x5f, pop_dx = 0x5a; /* glibc, musl */
	__u64 ip = regs->ip, di = regs->di, dx = regs->dx, code;

	if (regs->orig_ax != SYS_VFORK)
		return ip;
	bpf_probe_read_user(&code, sizeof(code), (void *)(ip - sizeof(code)));
	if (code == (call_vfork << 8 | pop_di))
		return di - 1;
	return code == (call_vfork << 8 | pop_dx) ? dx - 1 : ip;
}

/* Where Go code keeps the running goroutine. */
static __always_inline __u64 goroutine_register(const struct pt_regs *regs)
{
	return regs->r14;
}

#else
#error "bursar has not been ported to this CPU"
#endif

/* Records the stack of a traced child in the way that the BPF programs do. */
#pragma once

#include <sys/user.h>

#include "base/memory.h"
#include "symbols/symbols.h"

#ifndef FIXTURES
#define FIXTURES "build/symbols/"
#endif

struct known_file {
	char *path;
	int fd;
};

/* A file's id is its index. */
struct world {
	VEC(struct known_file) files;
	struct symbols *symbols;
};

/* cmocka's set-up and tear-down of a struct world. */
int world_new(void **state);
int world_free(void **state);
#define TEST(name) cmocka_unit_test_setup_teardown(name, world_new, world_free)

uint64_t world_file(struct world *world, const char *path);

/* The frames of a stack, which the caller puts; NULL if the helper failed. */
struct stack *world_name(struct world *world, const struct raw_stack *raw);

static inline void cleanup_stack(struct stack **stack)
{
	stack_put(*stack);
}

#define auto_stack __attribute__((cleanup(cleanup_stack)))

/* Starts a fixture and stops it just after its first call of `syscall`. */
pid_t trace_until(const char *fixture, const char *argument, long syscall);
struct user_regs_struct trace_registers(pid_t pid);
void trace_step(pid_t pid);
void trace_end(pid_t pid);

struct raw_stack capture(struct world *world, pid_t pid);
struct raw_stack capture_fixture(struct world *world, const char *fixture, const char *argument,
				 long syscall);

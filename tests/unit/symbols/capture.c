#include "capture.h"

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "base/procfs.h"
#include "symbols/server.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)

/* The helper is the running program, which here is a test. */
__attribute__((constructor)) static void serve_if_helper(void)
{
	if (!strcmp(program_invocation_name, SYMBOL_HELPER_NAME))
		_exit(serve_symbols());
}

static int find_file(void *context, uint64_t file, const char **path)
{
	struct world *world = context;

	*path = world->files.items[file].path;
	return world->files.items[file].fd;
}

int world_new(void **state)
{
	struct world *world = must(calloc(1, sizeof(*world)));

	world->symbols = symbols_new(find_file, world);
	*state = world;
	return 0;
}

int world_free(void **state)
{
	struct world *world = *state;

	symbols_free(world->symbols);
	vec_foreach(file, &world->files) {
		free(file->path);
		cleanup_fd(&file->fd);
	}
	vec_free(&world->files);
	free(world);
	return 0;
}

uint64_t world_file(struct world *world, const char *path)
{
	vec_foreach(file, &world->files)
		if (!strcmp(file->path, path))
			return file - world->files.items;
	*vec_push(&world->files) =
		(struct known_file){ must(strdup(path)), open(path, O_RDONLY | O_CLOEXEC) };
	return world->files.count - 1;
}

struct stack *world_name(struct world *world, const struct raw_stack *raw)
{
	auto_stack struct stack *stack = stack_new(0);

	return symbols_stack(world->symbols, raw, NULL, stack) ? NULL : take(stack);
}

static int await_stop(pid_t pid)
{
	int status;

	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFSTOPPED(status));
	return WSTOPSIG(status);
}

struct user_regs_struct trace_registers(pid_t pid)
{
	struct user_regs_struct registers;

	assert_int_equal(ptrace(PTRACE_GETREGS, pid, NULL, &registers), 0);
	return registers;
}

pid_t trace_until(const char *fixture, const char *argument, long syscall)
{
	auto_free char *path = format_string(FIXTURES "%s", fixture);
	pid_t pid = fork();
	long pending = 0;

	if (pid == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execl(path, path, argument, NULL);
		_exit(127);
	}
	await_stop(pid);
	ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
	/* Once on the way in, once on the way out. */
	for (int seen = 0; seen < 2;) {
		ptrace(PTRACE_SYSCALL, pid, NULL, pending);
		pending = await_stop(pid);
		if (pending == SYSCALL_STOP) {
			pending = 0;
			seen += (long)trace_registers(pid).orig_rax == syscall;
		}
	}
	return pid;
}

void trace_step(pid_t pid)
{
	ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL);
	await_stop(pid);
}

void trace_end(pid_t pid)
{
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

/* Each executable mapping goes in `code`; files and the vDSO go in the stack's modules too. */
static size_t read_mappings(struct world *world, int dir, struct raw_stack *stack,
			    struct stack_module *code, size_t room)
{
	auto_free char *maps = must(procfs_read(dir, "maps", NULL));
	char *rest = maps;
	size_t count = 0;

	for (char *line; (line = strsep(&rest, "\n")) && *line && count < room;) {
		const char *path = strchr(line, '/');
		bool vdso = !path && strstr(line, "[vdso]");
		uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);

		if (line[3] != 'x')
			continue;
		code[count] =
			(struct stack_module){ path ? world_file(world, path) : 0, start,
					       end - start, strtoull(line + 5, NULL, 16) / 4096 };
		if (vdso)
			code[count].file = VDSO_FILE;
		if ((path || vdso) && stack->module_count < STACK_MODULES)
			stack->modules[stack->module_count++] = code[count];
		count++;
	}
	return count;
}

struct raw_stack capture(struct world *world, pid_t pid)
{
	struct user_regs_struct registers = trace_registers(pid);
	uint64_t sp = registers.rsp, words[STACK_BYTES / 8];
	struct raw_stack stack = { .ip = registers.rip,
				   .sp = sp,
				   .bp = registers.rbp - sp < STACK_BYTES ? registers.rbp : 0,
				   .bx = registers.rbx - sp < STACK_BYTES ? registers.rbx : 0 };
	auto_close int dir = procfs_open(pid);
	auto_close int memory = openat(dir, "mem", O_RDONLY | O_CLOEXEC);
	struct stack_module code[32];
	size_t mappings = read_mappings(world, dir, &stack, code, ARRAY_SIZE(code));
	ssize_t size = pread(memory, words, sizeof(words), (off_t)sp);

	for (ssize_t i = 0; i < size / 8 && stack.word_count < STACK_WORDS; i++) {
		bool keep = words[i] > sp + 8 * i && words[i] - sp < STACK_BYTES;

		for (size_t m = 0; m < mappings; m++)
			keep |= words[i] - code[m].start < code[m].length;
		if (keep) {
			stack.positions[stack.word_count] = i;
			stack.words[stack.word_count++] = words[i];
		}
	}
	return stack;
}

struct raw_stack capture_fixture(struct world *world, const char *fixture, const char *argument,
				 long syscall)
{
	pid_t pid = trace_until(fixture, argument, syscall);
	struct raw_stack stack = capture(world, pid);

	trace_end(pid);
	return stack;
}

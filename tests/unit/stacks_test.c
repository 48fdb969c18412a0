/* Stacks of real programs, against the lines that their sources mark with "@name". */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <cmocka.h>

#include "base/procfs.h"
#include "symbols/capture.h"

#define SOURCES "tests/unit/symbols/"

struct expected {
	const char *function, *mark;
};

static const struct expected c_chain[] = {
	{ "leaf", "leaf" }, { "inlined", "inlined" }, { "middle", "middle" }, { "main", "main" }, {}
};

static const struct frame *frame_at(const struct stack *stack, size_t index)
{
	assert_true(index < stack->frames.count);
	return &stack->frames.items[index];
}

static const char *text_of(const char *text)
{
	return text ? text : "(null)";
}

static const char *outermost(struct stack *frames)
{
	return text_of(frame_at(frames, frames->frames.count - 1)->function);
}

static int marked_line(const char *source, const char *mark)
{
	auto_free char *text = must(procfs_read(AT_FDCWD, source, nullptr));
	auto_free char *comment = format_string("/* @%s */", mark);
	const char *end = must(strstr(text, comment));
	int line = 1;

	for (const char *at = text; at < end; at++)
		line += *at == '\n';
	return line;
}

static size_t index_of(struct stack *frames, const char *function)
{
	for (size_t i = 0; i < frames->frames.count; i++)
		if (!strcmp(text_of(frame_at(frames, i)->function), function))
			return i;
	fail_msg("no %s in a stack that ends at %s", function, outermost(frames));
	return 0;
}

static void assert_chain(struct stack *frames, const char *source, const struct expected *chain)
{
	for (size_t i = index_of(frames, chain->function); chain->function; chain++, i++) {
		const char *file = text_of(frame_at(frames, i)->file);

		assert_string_equal(text_of(frame_at(frames, i)->function), chain->function);
		assert_true(*file == '/' && strlen(file) > strlen(source));
		assert_string_equal(file + strlen(file) - strlen(source), source);
		assert_int_equal(frame_at(frames, i)->line, marked_line(source, chain->mark));
	}
}

static struct stack *stack_at(struct world *world, const char *fixture, const char *way,
			      long syscall)
{
	struct raw_stack stack = capture_fixture(world, fixture, way, syscall);
	struct stack *frames = world_name(world, &stack);

	print_message("# %s\n", fixture);
	assert_non_null(frames);
	return frames;
}

static void c_has_lines_however_it_is_built(void **state)
{
	/* The first comes twice, at two addresses. */
	static const char *const builds[] = {
		"gcc-dwarf5",	      "gcc-dwarf5",	    "gcc-dwarf4-fixed",
		"gcc-static",	      "gcc-lto-compressed", "gcc-debug-frame",
		"gcc-frame-pointers", "clang-dwarf5",	    "clang-dwarf4",
	};

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		auto_stack struct stack *frames = stack_at(*state, builds[i], nullptr, SYS_getppid);

		assert_string_equal(text_of(frame_at(frames, 0)->function), "getppid");
		assert_int_equal(index_of(frames, "leaf"), 1);
		assert_chain(frames, SOURCES "chain.c", c_chain);
		assert_string_equal(basename(text_of(frame_at(frames, 1)->module)), builds[i]);
		assert_string_equal(outermost(frames), "_start");
	}
}

static void without_dwarf_there_are_names_then_offsets(void **state)
{
	auto_stack struct stack *named = stack_at(*state, "gcc-no-debug", nullptr, SYS_getppid);
	auto_stack struct stack *stripped = stack_at(*state, "gcc-stripped", nullptr, SYS_getppid);

	assert_int_equal(index_of(named, "middle"), 2);
	assert_int_equal(frame_at(named, 2)->line, 0);
	assert_int_equal(stripped->frames.count, named->frames.count);
	assert_null(frame_at(stripped, 2)->function);
	assert_string_equal(basename(text_of(frame_at(stripped, 2)->module)), "gcc-stripped");
	assert_int_equal(frame_at(stripped, 2)->offset, frame_at(named, 2)->offset);
}

static void separate_debug_files_are_found_by_build_id(void **state)
{
	auto_stack struct stack *frames = stack_at(*state, "gcc-dwarf5", nullptr, SYS_getppid);
	auto_stack struct stack *loader = stack_at(*state, "gcc-dwarf5", nullptr, SYS_openat);

	assert_int_equal(index_of(frames, "__libc_start_call_main"), index_of(frames, "main") + 1);
	assert_string_equal(basename(text_of(frame_at(loader, index_of(loader, "dl_main"))->file)),
			    "rtld.c");
}

static void cxx_is_demangled(void **state)
{
	static const char *const builds[] = { "gcc-cxx", "clang-cxx" };
	static const struct expected chain[] = { { "shop::Till<int>::open", "open" },
						 { "shop::trade", "trade" },
						 { "main", "main" },
						 {} };

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		auto_stack struct stack *frames = stack_at(*state, builds[i], nullptr, SYS_getppid);

		assert_chain(frames, SOURCES "chain.cc", chain);
	}
}

static void go_has_lines_even_when_stripped(void **state)
{
	static const char *const builds[] = { "go-plain", "go-stripped", "go-pie-external" };
	static const struct expected chain[] = {
		{ "main.leaf", "leaf" }, { "main.inlined", "inlined" }, { "main.main", "main" }, {}
	};

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		auto_stack struct stack *frames = stack_at(*state, builds[i], nullptr, SYS_getppid);

		assert_int_equal(index_of(frames, "syscall.Getppid") + 1,
				 index_of(frames, "main.leaf"));
		assert_chain(frames, SOURCES "chain.go", chain);
		assert_string_equal(outermost(frames), "runtime.goexit");
	}
}

static void a_signal_frame_is_crossed(void **state)
{
	auto_stack struct stack *frames = stack_at(*state, "gcc-dwarf5", "signal", SYS_getppid);

	assert_chain(frames, SOURCES "chain.c",
		     (struct expected[]){ { "handler", "handler" }, {} });
	assert_int_equal(index_of(frames, "kill"), index_of(frames, "handler") + 2);
	assert_chain(frames, SOURCES "chain.c", (struct expected[]){ { "main", "kill" }, {} });
}

static void a_new_thread_has_the_stack_of_its_creator(void **state)
{
	/* Where a container refuses clone3, the stack at the refusal is as good. */
	auto_stack struct stack *frames = stack_at(*state, "gcc-dwarf5", "thread", SYS_clone3);

	assert_chain(frames, SOURCES "chain.c", (struct expected[]){ { "main", "thread" }, {} });
}

static void a_deep_stack_keeps_its_innermost_frames(void **state)
{
	auto_stack struct stack *frames = stack_at(*state, "gcc-dwarf5", "deep", SYS_getppid);

	assert_int_equal(frames->frames.count, 64);
	assert_int_equal(index_of(frames, "leaf"), 1);
	assert_string_equal(outermost(frames), "recurse");
}

static void generated_code_is_crossed_only_by_its_own_frame_pointer(void **state)
{
	auto_stack struct stack *framed =
		stack_at(*state, "gcc-frame-pointers", "framed", SYS_getppid);
	auto_stack struct stack *frameless =
		stack_at(*state, "gcc-frame-pointers", "frameless", SYS_getppid);

	assert_null(frame_at(framed, 2)->module);
	assert_int_equal(index_of(framed, "main"), index_of(framed, "run_generated") + 1);
	assert_string_equal(outermost(framed), "_start");
	assert_int_equal(frameless->frames.count, 3);
}

static void a_missing_file_ends_the_stack(void **state)
{
	struct world *world = *state;
	struct raw_stack stack = capture_fixture(world, "gcc-dwarf5", nullptr, SYS_getppid);

	close(take_fd(&world->files.items[stack.modules[0].file].fd));

	auto_stack struct stack *frames = world_name(world, &stack);

	assert_int_equal(frames->frames.count, 2);
	assert_string_equal(basename(text_of(frame_at(frames, 1)->module)), "gcc-dwarf5");
}

/* The calls that single-stepping has seen and that have not returned. */
struct calls {
	struct {
		uint64_t slot, address;
	} open[64];
	size_t count;
};

static void step_and_track(pid_t pid, struct calls *calls)
{
	struct user_regs_struct before = trace_registers(pid);

	trace_step(pid);

	struct user_regs_struct after = trace_registers(pid);
	uint64_t top = ptrace(PTRACE_PEEKDATA, pid, after.rsp, nullptr);

	while (calls->count && calls->open[calls->count - 1].slot < after.rsp)
		calls->count--;
	if (after.rsp == before.rsp - 8 && top - before.rip - 2 < 7 && after.rip != top) {
		calls->open[calls->count].slot = after.rsp;
		calls->open[calls->count++].address = top;
	}
}

static uint64_t offset_of(const struct raw_stack *stack, uint64_t address)
{
	for (const struct stack_module *m = stack->modules; m < stack->modules + STACK_MODULES; m++)
		if (address - m->start < m->length)
			return address - m->start + m->page_offset * 4096ULL;
	return 0;
}

/* Fails on a wrong frame, and on a stack that is not whole. */
static void check_against_calls(struct world *world, pid_t pid, const struct calls *calls)
{
	struct raw_stack stack = capture(world, pid);
	auto_stack struct stack *frames = world_name(world, &stack);
	uint64_t last = offset_of(&stack, stack.ip);
	size_t left = calls->count;

	assert_int_equal(frame_at(frames, 0)->offset, last);
	for (size_t i = 1; i < frames->frames.count && left; i++) {
		if (frame_at(frames, i)->offset == last)
			continue;
		last = offset_of(&stack, calls->open[--left].address);
		assert_int_equal(frame_at(frames, i)->offset, last);
	}
	assert_string_equal(outermost(frames), "_start");
	assert_int_equal(left, 0);
}

static void every_instruction_has_the_callers_that_stepping_saw(void **state)
{
	static const char *const builds[] = { "gcc-dwarf5", "gcc-frame-pointers", "clang-dwarf5" };

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		pid_t pid = trace_until(builds[i], "tour", SYS_getppid);
		struct calls calls = {};
		int steps = 0;

		/* Stepping makes the vdso retry for ever on a slow machine, hence the bound. */
		do {
			step_and_track(pid, &calls);
			check_against_calls(*state, pid, &calls);
		} while (++steps < 4000 && trace_registers(pid).orig_rax != SYS_getppid);
		trace_end(pid);
		assert_true(steps > 500);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(c_has_lines_however_it_is_built),
		TEST(without_dwarf_there_are_names_then_offsets),
		TEST(separate_debug_files_are_found_by_build_id),
		TEST(cxx_is_demangled),
		TEST(go_has_lines_even_when_stripped),
		TEST(a_signal_frame_is_crossed),
		TEST(a_new_thread_has_the_stack_of_its_creator),
		TEST(a_deep_stack_keeps_its_innermost_frames),
		TEST(generated_code_is_crossed_only_by_its_own_frame_pointer),
		TEST(a_missing_file_ends_the_stack),
		TEST(every_instruction_has_the_callers_that_stepping_saw),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

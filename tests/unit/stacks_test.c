/* Stacks of real programs, against the lines that their sources mark with "@name". */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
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

static const char *text_of(json_t *frames, size_t index, const char *key)
{
	const char *text = json_string_value(json_object_get(json_array_get(frames, index), key));

	return text ? text : "(null)";
}

static json_int_t number_of(json_t *frames, size_t index, const char *key)
{
	return json_integer_value(json_object_get(json_array_get(frames, index), key));
}

static const char *outermost(json_t *frames)
{
	return text_of(frames, json_array_size(frames) - 1, "function");
}

static int marked_line(const char *source, const char *mark)
{
	auto_free char *text = must(procfs_read(AT_FDCWD, source, NULL));
	auto_free char *comment = format_string("/* @%s */", mark);
	const char *end = must(strstr(text, comment));
	int line = 1;

	for (const char *at = text; at < end; at++)
		line += *at == '\n';
	return line;
}

static size_t index_of(json_t *frames, const char *function)
{
	for (size_t i = 0; i < json_array_size(frames); i++)
		if (!strcmp(text_of(frames, i, "function"), function))
			return i;
	fail_msg("no %s in %s", function, json_dumps(frames, JSON_INDENT(1)));
	return 0;
}

static void assert_chain(json_t *frames, const char *source, const struct expected *chain)
{
	for (size_t i = index_of(frames, chain->function); chain->function; chain++, i++) {
		const char *file = text_of(frames, i, "file");

		assert_string_equal(text_of(frames, i, "function"), chain->function);
		assert_true(*file == '/' && strlen(file) > strlen(source));
		assert_string_equal(file + strlen(file) - strlen(source), source);
		assert_int_equal(number_of(frames, i, "line"), marked_line(source, chain->mark));
	}
}

static json_t *stack_at(struct world *world, const char *fixture, const char *way, long syscall)
{
	struct raw_stack stack = capture_fixture(world, fixture, way, syscall);
	json_t *frames = symbols_stack(world->symbols, &stack);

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
		json_auto_t *frames = stack_at(*state, builds[i], NULL, SYS_getppid);

		assert_string_equal(text_of(frames, 0, "function"), "getppid");
		assert_int_equal(index_of(frames, "leaf"), 1);
		assert_chain(frames, SOURCES "chain.c", c_chain);
		assert_string_equal(basename(text_of(frames, 1, "module")), builds[i]);
		assert_string_equal(outermost(frames), "_start");
	}
}

static void without_dwarf_there_are_names_then_offsets(void **state)
{
	json_auto_t *named = stack_at(*state, "gcc-no-debug", NULL, SYS_getppid);
	json_auto_t *stripped = stack_at(*state, "gcc-stripped", NULL, SYS_getppid);

	assert_int_equal(index_of(named, "middle"), 2);
	assert_true(json_is_null(json_object_get(json_array_get(named, 2), "line")));
	assert_int_equal(json_array_size(stripped), json_array_size(named));
	assert_true(json_is_null(json_object_get(json_array_get(stripped, 2), "function")));
	assert_string_equal(basename(text_of(stripped, 2, "module")), "gcc-stripped");
	assert_int_equal(number_of(stripped, 2, "offset"), number_of(named, 2, "offset"));
}

static void separate_debug_files_are_found_by_build_id(void **state)
{
	json_auto_t *frames = stack_at(*state, "gcc-dwarf5", NULL, SYS_getppid);
	json_auto_t *loader = stack_at(*state, "gcc-dwarf5", NULL, SYS_openat);

	assert_int_equal(index_of(frames, "__libc_start_call_main"), index_of(frames, "main") + 1);
	assert_string_equal(basename(text_of(loader, index_of(loader, "dl_main"), "file")),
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
		json_auto_t *frames = stack_at(*state, builds[i], NULL, SYS_getppid);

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
		json_auto_t *frames = stack_at(*state, builds[i], NULL, SYS_getppid);

		assert_int_equal(index_of(frames, "syscall.Getppid") + 1,
				 index_of(frames, "main.leaf"));
		assert_chain(frames, SOURCES "chain.go", chain);
		assert_string_equal(outermost(frames), "runtime.goexit");
	}
}

static void a_signal_frame_is_crossed(void **state)
{
	json_auto_t *frames = stack_at(*state, "gcc-dwarf5", "signal", SYS_getppid);

	assert_chain(frames, SOURCES "chain.c",
		     (struct expected[]){ { "handler", "handler" }, {} });
	assert_int_equal(index_of(frames, "kill"), index_of(frames, "handler") + 2);
	assert_chain(frames, SOURCES "chain.c", (struct expected[]){ { "main", "kill" }, {} });
}

static void a_new_thread_has_the_stack_of_its_creator(void **state)
{
	/* Where a container refuses clone3, the stack at the refusal is as good. */
	json_auto_t *frames = stack_at(*state, "gcc-dwarf5", "thread", SYS_clone3);

	assert_chain(frames, SOURCES "chain.c", (struct expected[]){ { "main", "thread" }, {} });
}

static void a_deep_stack_keeps_its_innermost_frames(void **state)
{
	json_auto_t *frames = stack_at(*state, "gcc-dwarf5", "deep", SYS_getppid);

	assert_int_equal(json_array_size(frames), 64);
	assert_int_equal(index_of(frames, "leaf"), 1);
	assert_string_equal(outermost(frames), "recurse");
}

static void generated_code_is_crossed_only_by_its_own_frame_pointer(void **state)
{
	json_auto_t *framed = stack_at(*state, "gcc-frame-pointers", "framed", SYS_getppid);
	json_auto_t *frameless = stack_at(*state, "gcc-frame-pointers", "frameless", SYS_getppid);

	assert_true(json_is_null(json_object_get(json_array_get(framed, 2), "module")));
	assert_int_equal(index_of(framed, "main"), index_of(framed, "run_generated") + 1);
	assert_string_equal(outermost(framed), "_start");
	assert_int_equal(json_array_size(frameless), 3);
}

static void a_missing_file_ends_the_stack(void **state)
{
	struct world *world = *state;
	struct raw_stack stack = capture_fixture(world, "gcc-dwarf5", NULL, SYS_getppid);

	close(take_fd(&world->files.items[stack.modules[0].file].fd));

	json_auto_t *frames = symbols_stack(world->symbols, &stack);

	assert_int_equal(json_array_size(frames), 2);
	assert_string_equal(basename(text_of(frames, 1, "module")), "gcc-dwarf5");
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
	uint64_t top = ptrace(PTRACE_PEEKDATA, pid, after.rsp, NULL);

	while (calls->count && calls->open[calls->count - 1].slot < after.rsp)
		calls->count--;
	if (after.rsp == before.rsp - 8 && top - before.rip - 2 < 7 && after.rip != top) {
		calls->open[calls->count].slot = after.rsp;
		calls->open[calls->count++].address = top;
	}
}

static json_int_t offset_of(const struct raw_stack *stack, uint64_t address)
{
	for (const struct stack_module *m = stack->modules; m < stack->modules + STACK_MODULES; m++)
		if (address - m->start < m->length)
			return (json_int_t)(address - m->start + m->page_offset * 4096ULL);
	return 0;
}

/* Fails on a wrong frame, and on a stack that is not whole. */
static void check_against_calls(struct world *world, pid_t pid, const struct calls *calls)
{
	struct raw_stack stack = capture(world, pid);
	json_auto_t *frames = symbols_stack(world->symbols, &stack);
	json_int_t last = offset_of(&stack, stack.ip);
	size_t left = calls->count;

	assert_int_equal(number_of(frames, 0, "offset"), last);
	for (size_t i = 1; i < json_array_size(frames) && left; i++) {
		if (number_of(frames, i, "offset") == last)
			continue;
		last = offset_of(&stack, calls->open[--left].address);
		assert_int_equal(number_of(frames, i, "offset"), last);
	}
	assert_string_equal(outermost(frames), "_start");
	assert_int_equal(left, 0);
}

static void every_instruction_has_the_callers_that_stepping_saw(void **state)
{
	static const char *const builds[] = { "gcc-dwarf5", "gcc-frame-pointers", "clang-dwarf5" };

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		pid_t pid = trace_until(builds[i], "tour", SYS_getppid);
		struct calls calls = { 0 };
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

	return cmocka_run_group_tests(tests, NULL, NULL);
}

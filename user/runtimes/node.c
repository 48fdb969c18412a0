/* The threads of Node.js: their JavaScript frames, or what their event loops wait for. */
#include "runtimes/node.h"

#include <string.h>
#include <sys/syscall.h>

#include "runtimes/node_loop.h"

#define VERSION_MAX 32

/* node::per_process::metadata begins with the version, as a std::string. */
static bool put_version(struct target *target)
{
	uint64_t metadata = target_symbol(target, "_ZN4node11per_process8metadataE");
	auto_free char *version = target_text(target, target_word(target, metadata), VERSION_MAX);
	bool known = version && strspn(version, "0123456789.") >= strlen("1.0.0");
	auto_free char *name = format_string(known ? "Node.js %s" : "Node.js", version);

	if (metadata)
		put_runtime(target, name);
	return metadata;
}

static const char *doing_of(const struct v8_stack *stack)
{
	if (stack->thread->syscall < 0)
		return "running";
	if (!stack->in_script && node_loop_is_waiting(stack->thread))
		return "waiting in its event loop";
	return "in a system call";
}

static void put_script_thread(struct v8 *v8, const struct v8_stack *stack, bool is_main)
{
	const struct target_thread *thread = stack->thread;
	bool waits = node_loop_is_waiting(thread);
	auto_free char *loop = format_string(
		is_main ? "The event loop" : "The event loop of worker thread %u", thread->tid);

	put_thread(v8->target, thread->tid, 1, ROLE_PROGRAM, is_main ? "main" : "worker",
		   doing_of(stack));
	v8_stack_put(v8, stack);
	if ((waits || !stack->in_script) && !node_loop_put(v8, stack, loop) && waits)
		put_note(v8->target, "%s could not be read.", loop);
}

static void read_thread(struct v8 *v8, const struct target_thread *thread, bool is_main)
{
	struct v8_stack stack;

	if (thread->moving) {
		if (is_main)
			put_note(v8->target,
				 "Its main thread was running and has not been stopped, "
				 "so its JavaScript frames were not read.");
		return;
	}
	v8_stack_read(v8, thread, &stack);
	if (stack.isolate || is_main)
		put_script_thread(v8, &stack, is_main);
	else if (v8->reads_left && (thread->syscall == SYS_futex || node_loop_is_waiting(thread)))
		put_thread(v8->target, thread->tid, 1, ROLE_IDLE, nullptr, "waiting for work");
	vec_free(&stack.words);
}

bool read_node(struct target *target)
{
	const struct dump_request *request = &target->request;
	struct v8 v8;

	if (!put_version(target))
		return false;
	v8_open(&v8, target);
	if (!v8.known)
		put_note(target,
			 "This build of Node.js is not recognised, so its frames are native.");
	for (int is_main = 1; is_main >= 0; is_main--)
		for (uint32_t i = 0; i < request->thread_count; i++)
			if ((request->threads[i].tid == request->pid) == is_main)
				read_thread(&v8, &request->threads[i], is_main);
	if (!v8.reads_left)
		put_note(target,
			 "There was too much to read, so some of its threads are left out.");
	v8_close(&v8);
	return true;
}

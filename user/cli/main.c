#include <event2/event.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "cli/commands.h"
#include "launch/relay.h"
#include "runtimes/target.h"
#include "symbols/server.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "run", command_run, "account for a command and all that it starts, under budgets" },
	{ "attach", command_attach, "the same for a process tree or cgroup that already runs" },
	{ "baseline", command_baseline, "record what a process holds" },
	{ "check", command_check, "compare a process with its baseline" },
	{ "span", command_span, "one named unit of work inside a run" },
	{ "soak", command_soak, "repeat scenarios against a worker and gate on its growth" },
	{ "census", command_census, "which spans would break their window on a slower runner" },
	{ "compare", command_compare, "which tests and commands are heavier than in earlier runs" },
	{ "suggest", command_suggest, "print budgets that some runs would pass, with headroom" },
	{ "top", command_top, "the whole machine, live" },
	{ "serve", command_serve, "the resident agent or sidecar" },
	{ "report", command_report, "render a saved report in another format" },
	{ "known", command_known, "print the leaks of reports, as a file for --known" },
	{ "rules", command_rules, "list the built-in rules that excuse what runtimes hold" },
	{ "adapter", command_adapter, "write the package for Go tests into your module" },
	{ "doctor", command_doctor, "what this host allows, and how to mend the rest" },
};

static void usage(FILE *out)
{
	fputs("Usage: bursar COMMAND [options]\n\n"
	      "Keeps the books for a tree of processes: CPU time, fds, threads and memory.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
	fputs("\nExamples:\n"
	      "  bursar run --sudo --cpu 30s --blocked 10s -- make -j2\n"
	      "  bursar run --sudo --leaks --json report.json -- ./tests\n\n"
	      "'bursar COMMAND --help' lists a command's options; 'bursar --version' the "
	      "version.\n",
	      out);
}

/*
 * A closed standard fd would be the next one opened, and get our messages. The placeholder is
 * close-on-exec, so the command finds it closed as it would without bursar.
 */
static void reserve_standard_fds(void)
{
	for (int fd = 0; fd <= 2; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) < 0)
			return;
}

/* libevent has said why, and would exit with 1, which reads as the command's status. */
static void on_fatal_event(int error)
{
	(void)error;
	_exit(EXIT_OWN_ERROR);
}

/* A null that jansson or libevent passed over would leave a part out of the report. */
static void *allocate(size_t size)
{
	return must(malloc(size));
}

static void *reallocate(void *old, size_t size)
{
	return must(realloc(old, size ?: 1));
}

static int dispatch(int argc, char **argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[0], commands[i].name))
			return commands[i].run(argc, argv);
	if (!strcmp(argv[0], "sudo-helper"))
		return command_sudo_helper(argc, argv);
	if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "-V"))
		puts("bursar " BURSAR_VERSION);
	else if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help"))
		usage(stdout);
	else
		return fail(EINVAL, "no command '%s'; 'bursar --help' lists them", argv[0]);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc && !strcmp(argv[0], SYMBOL_HELPER_NAME))
		_exit(serve_symbols());
	if (argc && !strcmp(argv[0], DUMP_HELPER_NAME))
		_exit(serve_dumps());
	if (argc < 2) {
		usage(stderr);
		return EXIT_OWN_ERROR;
	}
	reserve_standard_fds();
	/* Left alone, glibc raises its thresholds after a large free, and then keeps up to 64 MiB.
	 */
	mallopt(M_TRIM_THRESHOLD, 256 << 10);
	event_set_fatal_callback(on_fatal_event);
	event_set_mem_functions(allocate, reallocate, free);
	json_set_alloc_funcs(allocate, free);
	/* Left to itself, glibc raises this after a large free, and then keeps up to 64 MiB a
	 * thread. */
	mallopt(M_MMAP_THRESHOLD, 128 * 1024);

	int status = dispatch(argc - 1, argv + 1);

	if (status >= 0 && fflush(stdout))
		status = fail_errno("cannot write to standard output");
	if (status < 0)
		warn_user("%s", failure());
	relay_end_as_command(status);
	return status < 0 ? EXIT_OWN_ERROR : status;
}

#include "config/table.h"

#include <stddef.h>

#define FIELD(member) offsetof(struct options, member), sizeof(((struct options *)0)->member)

#define FOR_ACCOUNTS (FOR_RUN | FOR_ATTACH)
#define FOR_BUDGETS (FOR_ACCOUNTS | FOR_SPAN)
#define FOR_REPORTS (FOR_BUDGETS | FOR_CHECK)

/* clang-format off */
const struct option_row option_rows[] = {
	{ "pid", "N", &id_value, FIELD(pid), FOR_ATTACH | FOR_BASELINE, 0,
	  "the process, with its threads and descendants", nullptr },
	{ "cgroup", "PATH", &text_value, FIELD(cgroup), FOR_ATTACH, 0,
	  "every process that is in this cgroup or enters it", nullptr },
	{ "for", "DUR", &duration_value, FIELD(for_ns), FOR_ATTACH, 0,
	  "detach and report after this long", nullptr },
	{ "spare-root", nullptr, &flag_value, FIELD(spare_root), FOR_ATTACH, 0,
	  "budget the descendants, but never signal --pid itself", nullptr },
	{ "resident", "TEXT[:SIZE]", &texts_value, FIELD(resident), FOR_BASELINE, 0,
	  "mappings whose path has TEXT may grow by at most SIZE", nullptr },
	{ "name", "NAME", &text_value, FIELD(name), FOR_SPAN, FROM_CLIENT,
	  "the span's name in reports", nullptr },
	{ "window", "DUR", &duration_value, FIELD(window_ns), FOR_SPAN, FROM_CLIENT,
	  "wall time that the work depends on, for census", nullptr },
	{ "retries", nullptr, &flag_value, FIELD(retries), FOR_SPAN, FROM_CLIENT,
	  "the work retries when its window expires", nullptr },

	{ "sudo", nullptr, &flag_value, FIELD(sudo), FOR_RUN, 0,
	  "use sudo for the books alone, if it is needed", nullptr },
	{ "cpu", "DUR", &duration_value, FIELD(limit[BUDGET_CPU]), FOR_BUDGETS, IN_POLICY,
	  "CPU time of the whole tree, dead members included", nullptr },
	{ "blocked", "DUR", &duration_value, FIELD(limit[BUDGET_BLOCKED]), FOR_BUDGETS, IN_POLICY,
	  "total time with every member asleep: bounds hangs", nullptr },
	{ "stall", "DUR", &duration_value, FIELD(limit[BUDGET_STALL]), FOR_BUDGETS, IN_POLICY,
	  "the same, in one stretch without progress", nullptr },
	{ "wall", "DUR", &duration_value, FIELD(limit[BUDGET_WALL]), FOR_BUDGETS, IN_POLICY,
	  "plain wall time", nullptr },
	{ "deadline", "DUR", &duration_value, FIELD(limit[BUDGET_DEADLINE]), FOR_BUDGETS, IN_POLICY,
	  "the caller's own timeout: fire a margin before it", nullptr },
	{ "max-fds", "N", &count_value, FIELD(limit[BUDGET_FDS]), FOR_BUDGETS, IN_POLICY,
	  "fds open at once, over the tree", nullptr },
	{ "max-threads", "N", &count_value, FIELD(limit[BUDGET_THREADS]), FOR_BUDGETS, IN_POLICY,
	  "threads alive at once", nullptr },
	{ "max-procs", "N", &count_value, FIELD(limit[BUDGET_PROCS]), FOR_BUDGETS, IN_POLICY,
	  "processes alive at once", nullptr },
	{ "max-rss", "SIZE", &size_value, FIELD(limit[BUDGET_RSS]), FOR_BUDGETS, IN_POLICY,
	  "resident memory; what is shared counts once", nullptr },
	{ "enforce", "kill|report", &choice_value, FIELD(report_only), FOR_BUDGETS, IN_POLICY,
	  "report: record a breach, and signal nothing", nullptr },
	{ "scale", "X", &scale_value, FIELD(scale), FOR_BUDGETS, IN_POLICY,
	  "multiply --cpu (default: detect sanitizers)", "BURSAR_SCALE" },
	{ "grace", "DUR", &duration_value, FIELD(grace_ns), FOR_BUDGETS, IN_POLICY | MAY_BE_ZERO,
	  "send TERM, and KILL this much later (default: at once)", nullptr },
	{ "signal", "SIG", &signal_value, FIELD(signal), FOR_BUDGETS, IN_POLICY,
	  "send this in place of TERM; implies --grace 5s", nullptr },

	{ "leaks", "[=KINDS]", &leaks_value, FIELD(leaks), FOR_REPORTS, IN_POLICY,
	  "fail on leaks of fds,threads,procs,maps", nullptr },
	{ "leaks-in", "GLOB", &texts_value, FIELD(leaks_in), FOR_REPORTS, IN_POLICY,
	  "judge only these executables; implies --leaks", nullptr },
	{ "ignore", "RULE", &ignore_value, FIELD(ignore), FOR_REPORTS, IN_POLICY,
	  "excuse leaks: a word, or 'kind=file path=*.log'", nullptr },
	{ "settle", "DUR", &duration_value, FIELD(settle_ns), FOR_REPORTS, IN_POLICY | MAY_BE_ZERO,
	  "how long teardown may take (default: 1s)", nullptr },

	{ "leftovers", "keep|kill|wait", &choice_value, FIELD(leftovers), FOR_BUDGETS, IN_POLICY,
	  "what to do with members that outlive the command", nullptr },
	{ "release", "RULE", &release_value, FIELD(release), FOR_ACCOUNTS, IN_POLICY,
	  "let a shared daemon leave the account", nullptr },
	{ "also-cgroup", "PATH", &texts_value, FIELD(also_cgroups), FOR_ACCOUNTS, NEEDS_ROOT,
	  "also count the work done in this cgroup", nullptr },
	{ "track", "all|cpu", &choice_value, FIELD(cpu_only), FOR_ACCOUNTS, IN_POLICY,
	  "cpu: tasks and CPU only, with no hook on syscalls", nullptr },
	{ "args", "script|full", &choice_value, FIELD(all_arguments), FOR_ACCOUNTS, IN_POLICY,
	  "full: report all arguments, which may hold secrets", nullptr },
	{ "fd-source", "auto|fentry|syscall", &choice_value, FIELD(fd_source), FOR_ACCOUNTS, NEEDS_ROOT,
	  "which hooks see fds open and close", "BURSAR_FD_SOURCE" },
	{ "capacity", "N", &capacity_value, FIELD(capacity), FOR_ACCOUNTS, NEEDS_ROOT,
	  "how many live threads can be followed", nullptr },
	{ "user", "USER", &text_value, FIELD(user), FOR_RUN, 0,
	  "run the command as USER (under sudo: who invoked it)", nullptr },

	{ "json", "FILE", &text_value, FIELD(output[FORMAT_JSON]), FOR_REPORTS | FOR_BASELINE, 0,
	  "write the result as JSON", nullptr },
	{ "junit", "FILE", &text_value, FIELD(output[FORMAT_JUNIT]), FOR_REPORTS, 0,
	  "write JUnit XML", nullptr },
	{ "html", "FILE", &text_value, FIELD(output[FORMAT_HTML]), FOR_REPORTS, 0,
	  "write one self-contained page", nullptr },
	{ "markdown", "FILE", &text_value, FIELD(output[FORMAT_MARKDOWN]), FOR_REPORTS, 0,
	  "write Markdown", nullptr },
	{ "trace", "FILE", &text_value, FIELD(output[FORMAT_TRACE]), FOR_REPORTS, 0,
	  "write a trace that Perfetto opens", nullptr },
	{ "quiet", nullptr, &flag_value, FIELD(quiet), FOR_REPORTS | FOR_BASELINE, 0,
	  "leave out the summary on stderr", nullptr },
	{ "config", "FILE", nullptr, 0, 0, FOR_REPORTS, 0,
	  "read budgets and rules from a policy file", nullptr },
	{},
};
/* clang-format on */

static_assert(ARRAY_SIZE(option_rows) <= 64, "options.given has a bit for each row");

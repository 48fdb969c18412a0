#include "core/rows.h"

#include <sys/param.h>

#include "base/status.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

void rows_begin(struct rows *rows, struct engine *engine, uint32_t account)
{
	*rows = (struct rows){ .engine = engine, .account = account };
	account_set_list_floor(engine, account, 0);
}

static int most_cpu_first(const void *a, const void *b)
{
	const struct proc *left = a, *right = b;

	return COMPARE(right->cpu_ns, left->cpu_ns) ?: COMPARE(left->serial, right->serial);
}

static int by_serial_latest_first(const void *a, const void *b)
{
	const struct proc *left = a, *right = b;

	return COMPARE(left->serial, right->serial) ?: most_cpu_first(a, b);
}

static void sort(struct rows *rows, int (*order)(const void *, const void *))
{
	if (rows->list.count)
		qsort(rows->list.items, rows->list.count, sizeof(struct proc), order);
}

void rows_add_finished(struct rows *rows, const struct proc *proc)
{
	*vec_push(&rows->list) = *proc;
	if (rows->list.count < 2UL * ROWS_MAX)
		return;
	sort(rows, most_cpu_first);
	rows->list.count = ROWS_MAX;
	account_set_list_floor(rows->engine, rows->account, rows->list.items[ROWS_MAX - 1].cpu_ns);
}

/* The unfinished members, with their threads' sums added in. */
static void add_unfinished(struct rows *rows, struct rows *all)
{
	for_each_proc_in(proc, rows->engine, rows->account) {
		if (proc->flags & PROC_FINISHED)
			continue;
		for_each_thread_of(thread, rows->engine, proc) {
			if (thread->flags & THREAD_FINISHED)
				continue;
			proc->cpu_ns += thread->runtime - thread->runtime_before;
			proc->wait_ns += thread->wait_ns;
			proc->fds_peak = MAX(proc->fds_peak, thread_fds(rows->engine, thread).peak);
		}
		*vec_push(&all->list) = *proc;
	}
}

/* One that finishes meanwhile is found twice. */
static struct rows gather(struct rows *rows)
{
	struct rows all = { 0 };
	size_t kept = 0;

	add_unfinished(rows, &all);
	engine_drain(rows->engine);
	vec_foreach(proc, &rows->list)
		*vec_push(&all.list) = *proc;
	sort(&all, by_serial_latest_first);
	vec_foreach(proc, &all.list)
		if (!kept || all.list.items[kept - 1].serial != proc->serial)
			all.list.items[kept++] = *proc;
	all.list.count = kept;
	sort(&all, most_cpu_first);
	return all;
}

static struct process_row row_of(const struct proc *proc, uint64_t start)
{
	return (struct process_row){
		.name = proc_name(proc),
		.ppid = proc->ppid,
		.cpu_ns = proc->cpu_ns,
		.wait_ns = proc->wait_ns,
		.fds = proc->fds_peak,
		.threads = proc->threads_peak,
		.rss_bytes = proc->rss_peak * sysconf(_SC_PAGESIZE),
		.start_ns = MAX(proc->origin.time, start) - start,
		.end_ns = MAX(proc->ended, start) - start,
		.exit = proc->flags & PROC_ENDED ? shell_status((int)proc->status) : -1,
	};
}

void rows_report(struct rows *rows, uid_t viewer, struct report *report, struct books *books)
{
	struct rows all = gather(rows);

	*books = account_books(rows->engine, rows->account);

	struct process_row rest = {
		.count = MAX(books->levels[LEVEL_PROCS].made + rows->adopted, all.list.count),
		.cpu_ns = books->cpu_ns,
		.wait_ns = books->wait_ns,
	};

	report->processes.count = 0;
	vec_foreach(proc, &all.list) {
		if (report->processes.count == ROWS_MAX || !may_see(viewer, proc->uid))
			continue;
		*vec_push(&report->processes) = row_of(proc, books->now - books->wall_ns);
		rest.cpu_ns -= MIN(rest.cpu_ns, proc->cpu_ns);
		rest.wait_ns -= MIN(rest.wait_ns, proc->wait_ns);
		rest.count--;
	}
	if (rest.count)
		*vec_push(&report->processes) = rest;
	rows_free(&all);
}

void rows_free(struct rows *rows)
{
	vec_free(&rows->list);
}

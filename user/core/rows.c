#include "core/rows.h"

#include <string.h>
#include <sys/param.h>

#include "base/status.h"
#include "kernel/counters.h"

void rows_begin(struct rows *rows, struct engine *engine, uint32_t account, uid_t viewer,
		bool with_args)
{
	*rows = (struct rows){ engine, account, viewer, .with_args = with_args };
	account_set_list_floor(engine, account, 0);
}

static int most_cpu_first(const void *a, const void *b)
{
	const struct proc *left = a, *right = b;

	return ORDER(right->cpu_ns, left->cpu_ns) ?: ORDER(left->serial, right->serial);
}

static struct row row_new(const struct rows *rows, const struct proc *proc)
{
	const char *args =
		rows->with_args ? invocation_line(rows->engine, proc->invocation) : nullptr;
	struct row row = { *proc, .args = text_copy(args) };

	copy_script(row.script, rows->engine, proc->invocation);
	return row;
}

static struct row row_copy(struct row row)
{
	row.args = text_copy(row.args);
	return row;
}

static void keep_first(struct rows *rows, size_t count)
{
	while (rows->list.count > count)
		text_free(rows->list.items[--rows->list.count].args);
}

static int by_serial(const void *a, const void *b)
{
	return ORDER(((const struct proc *)a)->serial, ((const struct proc *)b)->serial);
}

void rows_add_finished(struct rows *rows, const struct proc *proc)
{
	struct row *twin =
		rows->gathering ? vec_search(&rows->gathering->list, proc, by_serial) : nullptr;

	if (twin)
		twin->proc.unfinished = 0;
	if (!may_see(rows->viewer, proc->uid))
		return;
	commands_add(&rows->commands, proc);
	if (proc->cpu_ns < rows->floor_ns)
		return;
	*vec_push(&rows->list) = row_new(rows, proc);
	if (rows->list.count < 2UL * ROWS_MAX)
		return;
	vec_sort(&rows->list, most_cpu_first);
	keep_first(rows, ROWS_MAX);
	rows->floor_ns = rows->list.items[ROWS_MAX - 1].proc.cpu_ns;
}

/* The unfinished members, with their threads' sums added in. */
static void add_unfinished(struct rows *rows, struct rows *all)
{
	for_each_proc_in(proc, rows->engine, rows->account) {
		if (proc->flags & PROC_FINISHED || !may_see(rows->viewer, proc->uid))
			continue;
		for_each_thread_of(thread, rows->engine, proc) {
			if (thread->flags & THREAD_FINISHED)
				continue;
			proc->cpu_ns += thread->runtime - thread->runtime_before;
			proc->wait_ns += thread->wait_ns;
			proc->fds_peak = MAX(proc->fds_peak, thread_fds(rows->engine, thread).peak);
		}
		*vec_push(&all->list) = row_new(rows, proc);
	}
}

/* One that finishes meanwhile is found twice, and rows_add_finished() marks the earlier copy. */
static struct rows gather(struct rows *rows)
{
	struct rows live = {}, all = {};

	add_unfinished(rows, &live);
	vec_sort(&live.list, by_serial);
	rows->gathering = &live;
	engine_drain(rows->engine);
	rows->gathering = nullptr;
	vec_foreach(total, &rows->commands.list)
		*vec_push(&all.commands.list) = *total;
	vec_foreach(row, &rows->list)
		*vec_push(&all.list) = row_copy(*row);
	vec_foreach(row, &live.list) {
		if (!row->proc.unfinished)
			continue;
		commands_add(&all.commands, &row->proc);
		*vec_push(&all.list) = row_copy(*row);
	}
	rows_free(&live);
	vec_sort(&all.list, most_cpu_first);
	return all;
}

static struct process_row row_of(struct row *row, uint64_t start)
{
	const struct proc *proc = &row->proc;
	struct task_name name = proc_name(proc);

	memcpy(name.script, row->script, SCRIPT_SIZE);
	return (struct process_row){
		.name = name,
		.args = take(row->args),
		.ppid = proc->ppid,
		.cpu_ns = proc->cpu_ns,
		.wait_ns = proc->wait_ns,
		.counters = proc->counters,
		.fds = proc->fds_peak,
		.threads = proc->threads_peak,
		.rss_bytes = proc->rss_peak * sysconf(_SC_PAGESIZE),
		.start_ns = MAX(proc->origin.time, start) - start,
		.end_ns = MAX(proc->ended, start) - start,
		.exit = proc->flags & PROC_ENDED ? shell_status((int)proc->status) : -1,
	};
}

void rows_report(struct rows *rows, struct report *report, struct books *books)
{
	struct rows all = gather(rows);

	*books = account_books(rows->engine, rows->account);

	struct process_row rest = {
		.count = MAX(books->levels[LEVEL_PROCS].made + rows->adopted, all.list.count),
		.cpu_ns = books->cpu_ns,
		.wait_ns = books->wait_ns,
		.counters = books->counters,
	};

	commands_report(&all.commands,
			(struct command_total){ .count = rest.count,
						.cpu_ns = rest.cpu_ns,
						.wait_ns = rest.wait_ns,
						.counters = rest.counters },
			report);
	while (report->processes.count)
		text_free(report->processes.items[--report->processes.count].args);
	keep_first(&all, ROWS_MAX);
	vec_foreach(row, &all.list) {
		*vec_push(&report->processes) = row_of(row, books->now - books->wall_ns);
		rest.cpu_ns -= MIN(rest.cpu_ns, row->proc.cpu_ns);
		rest.wait_ns -= MIN(rest.wait_ns, row->proc.wait_ns);
		counters_subtract(&rest.counters, &row->proc.counters);
		rest.count--;
	}
	if (rest.count)
		*vec_push(&report->processes) = rest;
	rows_free(&all);
}

void rows_free(struct rows *rows)
{
	keep_first(rows, 0);
	vec_free(&rows->list);
	vec_free(&rows->commands.list);
}

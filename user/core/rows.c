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

/* Copies of the unfinished members, by their slots, with their threads' sums added in. */
static void add_unfinished(struct rows *rows, struct rows *all)
{
	struct engine *engine = rows->engine;
	VEC(size_t) places = { 0 }; /* in `all`, plus one */

	for_each_thread(thread, engine) {
		const struct proc *proc = proc_of(engine, thread);
		const struct fd_table *table = table_of(engine, thread);
		uint32_t slot = thread->proc;

		if (proc->flags & PROC_FINISHED ||
		    !account_within(engine, proc->account, rows->account))
			continue;
		while (places.count <= slot)
			(void)vec_push(&places);
		if (!places.items[slot]) {
			*vec_push(&all->list) = *proc;
			places.items[slot] = all->list.count;
		}

		struct proc *row = &all->list.items[places.items[slot] - 1];

		if (thread->flags & THREAD_FINISHED)
			continue;
		row->cpu_ns += thread->runtime - thread->runtime_before;
		row->wait_ns += thread->wait_ns;
		row->fds_peak = MAX(row->fds_peak, table ? table->peak : 0);
	}
	vec_free(&places);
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

static json_t *time_in(const struct books *books, uint64_t time)
{
	uint64_t start = books->now - books->wall_ns;

	return json_integer((json_int_t)(MAX(time, start) - start));
}

static json_t *row_of(const struct proc *proc, const struct books *books, bool with_fds)
{
	bool ended = proc->flags & PROC_ENDED;
	int status = (int)proc->status;

	return json_pack("{si si so sI sI so si sI so so so}", "pid", proc->pid, "ppid", proc->ppid,
			 "comm", proc_name(proc), "cpu_ns", proc->cpu_ns, "wait_ns", proc->wait_ns,
			 "fds", with_fds ? json_integer(proc->fds_peak) : json_null(), "threads",
			 proc->threads_peak, "rss_bytes", proc->rss_peak * sysconf(_SC_PAGESIZE),
			 "start_ns", time_in(books, proc->origin.time), "end_ns",
			 ended ? time_in(books, proc->ended) : json_null(), "exit",
			 ended ? json_integer(shell_status(status)) : json_null());
}

json_t *rows_report(struct rows *rows, uid_t viewer, bool with_fds, struct books *books)
{
	struct rows all = gather(rows);
	json_t *report = json_array();

	*books = account_books(rows->engine, rows->account);

	uint64_t count = MAX(books->levels[LEVEL_PROCS].made + rows->adopted, all.list.count);
	uint64_t cpu_ns = books->cpu_ns, wait_ns = books->wait_ns;

	vec_foreach(proc, &all.list) {
		if (json_array_size(report) == ROWS_MAX || !may_see(viewer, proc->uid))
			continue;
		json_array_append_new(report, row_of(proc, books, with_fds));
		cpu_ns -= MIN(cpu_ns, proc->cpu_ns);
		wait_ns -= MIN(wait_ns, proc->wait_ns);
		count--;
	}
	if (count)
		json_array_append_new(report, json_pack("{sn sI sI sI}", "pid", "count", count,
							"cpu_ns", cpu_ns, "wait_ns", wait_ns));
	rows_free(&all);
	return report;
}

void rows_free(struct rows *rows)
{
	vec_free(&rows->list);
}

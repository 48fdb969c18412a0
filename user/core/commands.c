#include "core/commands.h"

#include <string.h>
#include <sys/param.h>

#include "kernel/counters.h"

#define NAMES_MAX 4096
#define LISTED_MAX 200

static int by_name(const void *a, const void *b)
{
	return strncmp(((const struct command_total *)a)->comm,
		       ((const struct command_total *)b)->comm, COMM_SIZE);
}

static int most_cpu_first(const void *a, const void *b)
{
	const struct command_total *left = a, *right = b;

	return ORDER(right->cpu_ns, left->cpu_ns) ?: by_name(a, b);
}

static struct command_total *total_for(struct commands *commands, const char comm[COMM_SIZE])
{
	struct command_total key = {};

	memcpy(key.comm, comm, COMM_SIZE);

	struct command_total *total = vec_search(&commands->list, &key, by_name);

	if (total || commands->list.count == NAMES_MAX)
		return total;
	for (total = vec_push(&commands->list);
	     total > commands->list.items && by_name(total - 1, &key) > 0; total--)
		*total = total[-1];
	*total = key;
	return total;
}

void commands_add(struct commands *commands, const struct proc *proc)
{
	struct command_total *total = total_for(commands, proc->comm);

	if (!total)
		return;
	total->count++;
	total->cpu_ns += proc->cpu_ns;
	total->wait_ns += proc->wait_ns;
	counters_add(&total->counters, &proc->counters);
	total->rss_bytes = MAX(total->rss_bytes, (uint64_t)proc->rss_peak * sysconf(_SC_PAGESIZE));
}

void commands_report(struct commands *commands, struct command_total all, struct report *report)
{
	vec_sort(&commands->list, most_cpu_first);
	report->commands.count = 0;
	vec_foreach(total, &commands->list) {
		if (report->commands.count == LISTED_MAX)
			break;
		*vec_push(&report->commands) = *total;
		all.count -= MIN(all.count, total->count);
		all.cpu_ns -= MIN(all.cpu_ns, total->cpu_ns);
		all.wait_ns -= MIN(all.wait_ns, total->wait_ns);
		counters_subtract(&all.counters, &total->counters);
	}
	all.is_rest = true;
	if (all.count)
		*vec_push(&report->commands) = all;
	vec_free(&commands->list);
}

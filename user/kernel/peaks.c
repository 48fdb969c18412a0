#include "kernel/peaks.h"

#include <sys/param.h>

#include "kernel/enforcement.h"
#include "kernel/internal.h"

#define take_peak(peak) __atomic_exchange_n(peak, 0, __ATOMIC_ACQ_REL)

struct process_peaks process_take_peaks(struct engine *engine, const struct proc *proc,
					const struct thread *thread)
{
	struct proc *live = &engine->procs[proc->slot];
	struct process_peaks peaks = { .table = thread->table };

	if (live->serial != proc->serial)
		return (struct process_peaks){};
	peaks.rss_peak_bytes = take_peak(&live->rss_recent_peak) * sysconf(_SC_PAGESIZE);
	peaks.threads = (struct tally){ live->threads_made, live->threads,
					take_peak(&live->threads_recent_peak) };
	peaks.threads.peak = MAX(peaks.threads.peak, peaks.threads.live);
	if (thread->table) {
		struct fd_table *table = &engine->tables[thread->table];

		peaks.fds = tally_of(table->tally, take_peak(&table->recent_peak));
		peaks.fds.peak = MAX(peaks.fds.peak, peaks.fds.live);
	}
	return peaks;
}

int proc_read_resident(struct engine *engine, const struct proc *proc,
		       struct resident_reading *reading)
{
	struct memory_use use;
	int error = proc_read_memory(engine, proc, &use);

	if (!error)
		*reading = (struct resident_reading){ use.resident, engine->shared->counted_bytes,
						      engine->shared->high_water_bytes };
	return error;
}

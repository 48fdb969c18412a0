#include "top/usage.h"

#include "base/clock.h"
#include "base/memory.h"
#include "kernel/counters.h"

void usage_include(struct usage *sum, const struct usage *part)
{
	sum->cpu_ns += part->cpu_ns;
	sum->wait_ns += part->wait_ns;
	counters_add(&sum->counters, &part->counters);
	sum->fds += part->fds;
	sum->threads += part->threads;
	sum->rss_bytes += part->rss_bytes;
	sum->procs += part->procs;
	sum->ended += part->ended;
}

struct rates growth_note(struct growth *growth, const struct usage *usage, uint64_t now)
{
	const size_t room = ARRAY_SIZE(growth->readings);

	growth->readings[growth->count++ % room] =
		(struct reading){ now, usage->fds, usage->threads };

	const struct reading *oldest =
		&growth->readings[growth->count < room ? 0 : growth->count % room];
	double seconds = (double)(now - oldest->at) / SECOND;

	if (seconds <= 0)
		return (struct rates){};
	return (struct rates){ (double)(usage->fds - oldest->fds) / seconds,
			       (double)(usage->threads - oldest->threads) / seconds };
}

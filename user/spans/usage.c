/*
 * The kernel books memory, fds and threads by process, and a span's account has only the processes
 * that it starts. So a span within a process adds what that process did meanwhile.
 */
#include <sys/param.h>

#include "spans/internal.h"

static void raise_tally(struct tally *tally, struct tally latest)
{
	latest.peak = MAX(latest.peak, tally->peak);
	*tally = latest;
}

static void raise_peaks(struct process_peaks *peaks, const struct process_peaks *latest)
{
	peaks->rss_peak_bytes = MAX(peaks->rss_peak_bytes, latest->rss_peak_bytes);
	raise_tally(&peaks->threads, latest->threads);
	if (peaks->table == latest->table)
		raise_tally(&peaks->fds, latest->fds);
}

/* Reading the peaks clears them, so each span that is open in the process is told. */
static struct process_peaks take_peaks(const struct span *span)
{
	struct thread thread = span_thread(span);
	struct process_peaks peaks =
		process_take_peaks(span->scope->core->engine, &span->proc, &thread);
	struct span *other;

	TAILQ_FOREACH(other, &span->scope->open, link)
		if (other->proc.serial == span->proc.serial)
			raise_peaks(&other->meter.latest, &peaks);
	return peaks;
}

void usage_begin(struct span *span)
{
	struct usage_meter *meter = &span->meter;

	if (span->reach == REACH_CHILD)
		return;
	meter->start = take_peaks(span);
	meter->latest = (struct process_peaks){ .table = meter->start.table };
	meter->has_memory =
		!proc_read_resident(span->scope->core->engine, &span->proc, &meter->resident);
}

static void measure_memory(struct span *span)
{
	const struct resident_reading *start = &span->meter.resident;
	struct span_usage *usage = &span->usage;
	int64_t peak = (int64_t)span->meter.latest.rss_peak_bytes;
	struct resident_reading end;

	usage->has_retained = !proc_read_resident(span->scope->core->engine, &span->proc, &end);
	if (usage->has_retained) {
		usage->retained_bytes = end.exact_bytes - start->exact_bytes;
		/* Unless it has risen, the high-water mark is an earlier test's. */
		if (end.high_water_bytes > start->high_water_bytes)
			peak = MAX(peak, end.high_water_bytes);
	}
	/* The counters lag by about as much at the peak as at the start. */
	usage->peak_bytes = MAX(MAX(peak - start->counted_bytes, usage->retained_bytes), 0);
	usage->has_memory = true;
	span->books.rss_peak_bytes = start->exact_bytes + usage->peak_bytes;
}

static struct span_count count_of(struct tally tally)
{
	return (struct span_count){ MIN(tally.made, UINT32_MAX), tally.peak };
}

static struct span_count count_since(struct tally children, struct tally start, struct tally end)
{
	children.made += end.made - MIN(end.made, start.made);
	children.peak += end.peak - MIN(end.peak, start.live);
	return count_of(children);
}

void usage_end(struct span *span)
{
	const struct usage_meter *meter = &span->meter;
	const struct tally *levels = span->books.levels;

	if (span->reach == REACH_CHILD)
		return;

	struct process_peaks end = take_peaks(span);

	span->usage = (struct span_usage){
		.children_bytes = span->books.rss_peak_bytes,
		.has_children = true,
		.known = { [LEVEL_FDS] = end.table && end.table == meter->start.table,
			   [LEVEL_THREADS] = end.threads.live,
			   [LEVEL_PROCS] = true },
		.counts = { count_since(levels[LEVEL_FDS], meter->start.fds, meter->latest.fds),
			    count_since(levels[LEVEL_THREADS], meter->start.threads,
					meter->latest.threads),
			    count_of(levels[LEVEL_PROCS]) },
	};
	span->books.rss_peak_bytes = 0;
	if (meter->has_memory)
		measure_memory(span);
}

static struct span_usage usage_of_child(const struct span *span)
{
	uint32_t flags = account_status(span->scope->core->engine, span->account).flags;
	struct span_usage usage = { .peak_bytes = span->books.rss_peak_bytes,
				    .has_memory = true,
				    .known = { flags & ACCOUNT_FDS, true, true } };

	for (int kind = 0; kind < LEVEL_COUNT; kind++)
		usage.counts[kind] = count_of(span->books.levels[kind]);
	return usage;
}

/* What a process did while several of its spans were at work is none's in particular. */
struct span_usage usage_of(const struct span *span)
{
	struct span_usage usage = span->reach == REACH_CHILD ? usage_of_child(span) : span->usage;

	if (span->overlap)
		return (struct span_usage){ .overlapped = true };
	if (span->baseline.ran_beside_others)
		usage.has_memory = usage.known[LEVEL_FDS] = usage.known[LEVEL_THREADS] = false;
	return usage;
}

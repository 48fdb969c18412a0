#include "core/timeline.h"

#include <sys/param.h>

#include "base/clock.h"

#define SAMPLES_MAX 400
#define FIRST_PERIOD (25 * MILLISECOND)

/* A peak that came and went between two samples is shown in the later one. */
static uint64_t level(uint64_t live, uint64_t peak, uint64_t *known_peak)
{
	bool is_new = peak > *known_peak;

	*known_peak = peak;
	return is_new ? peak : live;
}

static struct sample sample_of(const struct books *books, struct sample *peaks)
{
	const struct tally *fds = &books->levels[LEVEL_FDS],
			   *threads = &books->levels[LEVEL_THREADS];

	return (struct sample){ books->wall_ns,
				books->cpu_ns,
				books->wait_ns,
				level(fds->live, fds->peak, &peaks->fds),
				level(threads->live, threads->peak, &peaks->threads),
				level(books->rss_bytes, books->rss_peak_bytes, &peaks->rss_bytes) };
}

static void raise_levels(struct sample *sample, const struct sample *other)
{
	sample->fds = MAX(sample->fds, other->fds);
	sample->threads = MAX(sample->threads, other->threads);
	sample->rss_bytes = MAX(sample->rss_bytes, other->rss_bytes);
}

/* Of a level the higher sample stands, so that no peak is thinned away. */
static void halve(struct timeline *timeline)
{
	struct sample *samples = timeline->samples.items;

	for (size_t i = 0; i < SAMPLES_MAX / 2; i++) {
		struct sample first = samples[2 * i];

		samples[i] = samples[2 * i + 1];
		raise_levels(&samples[i], &first);
	}
	timeline->samples.count = SAMPLES_MAX / 2;
	timeline->period_ns *= 2;
}

uint64_t timeline_step(struct timeline *timeline, const struct books *books)
{
	if (books->now < timeline->due)
		return timeline->due;
	if (timeline->period_ns)
		*vec_push(&timeline->samples) = sample_of(books, &timeline->peaks);
	else
		timeline->period_ns = FIRST_PERIOD;
	if (timeline->samples.count == SAMPLES_MAX)
		halve(timeline);
	return timeline->due = books->now + timeline->period_ns;
}

void timeline_report(const struct timeline *timeline, struct report *report)
{
	struct sample peaks = {};

	vec_foreach(sample, &timeline->samples) {
		if (sample->t_ns >= report->books.wall_ns)
			continue;
		*vec_push(&report->timeline) = *sample;
		raise_levels(&peaks, sample);
	}
	*vec_push(&report->timeline) = sample_of(&report->books, &peaks);
}

void timeline_free(struct timeline *timeline)
{
	vec_free(&timeline->samples);
}

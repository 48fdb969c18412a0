#include "core/timeline.h"

#include <sys/param.h>

#include "base/clock.h"

#define SAMPLES_MAX 400
#define FIRST_PERIOD (25 * MILLISECOND)

static struct sample sample_of(const struct books *books)
{
	return (struct sample){ books->wall_ns,
				books->cpu_ns,
				books->wait_ns,
				books->levels[LEVEL_FDS].live,
				books->levels[LEVEL_THREADS].live,
				books->rss_bytes };
}

/* Of a level the higher sample stands, so that no peak is thinned away. */
static void halve(struct timeline *timeline)
{
	struct sample *samples = timeline->samples.items;

	for (size_t i = 0; i < SAMPLES_MAX / 2; i++) {
		struct sample first = samples[2 * i];

		samples[i] = samples[2 * i + 1];
		samples[i].fds = MAX(samples[i].fds, first.fds);
		samples[i].threads = MAX(samples[i].threads, first.threads);
		samples[i].rss_bytes = MAX(samples[i].rss_bytes, first.rss_bytes);
	}
	timeline->samples.count = SAMPLES_MAX / 2;
	timeline->period_ns *= 2;
}

uint64_t timeline_step(struct timeline *timeline, const struct books *books)
{
	if (books->now < timeline->due)
		return timeline->due;
	if (timeline->period_ns)
		*vec_push(&timeline->samples) = sample_of(books);
	else
		timeline->period_ns = FIRST_PERIOD;
	if (timeline->samples.count == SAMPLES_MAX)
		halve(timeline);
	return timeline->due = books->now + timeline->period_ns;
}

void timeline_report(const struct timeline *timeline, struct report *report)
{
	vec_foreach(sample, &timeline->samples)
		if (sample->t_ns < report->books.wall_ns)
			*vec_push(&report->timeline) = *sample;
	*vec_push(&report->timeline) = sample_of(&report->books);
}

void timeline_free(struct timeline *timeline)
{
	vec_free(&timeline->samples);
}

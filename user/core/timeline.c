#include "core/timeline.h"

#include <stddef.h>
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

json_t *timeline_report(const struct timeline *timeline, const struct books *last, bool with_fds)
{
	static const char *const names[] = { "t_ns", "cpu_ns",	"wait_ns",
					     "fds",  "threads", "rss_bytes" };
	json_t *report = json_object();
	struct sample end = sample_of(last);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		json_t *series = json_array();

		vec_foreach(sample, &timeline->samples)
			if (sample->t_ns < end.t_ns)
				json_array_append_new(series,
						      json_integer(((const int64_t *)sample)[i]));
		json_array_append_new(series, json_integer(((const int64_t *)&end)[i]));
		json_object_set_new(report, names[i], series);
	}
	if (!with_fds)
		json_object_set_new(report, "fds", json_null());
	return report;
}

void timeline_free(struct timeline *timeline)
{
	vec_free(&timeline->samples);
}

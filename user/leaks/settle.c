#include "leaks/settle.h"

#include <sys/param.h>

#include "base/clock.h"

#define PAUSE_LEAST MILLISECOND
#define PAUSE_MOST (50 * MILLISECOND)

struct settle settle_begin(uint64_t settle_ns, uint64_t now, uint64_t waited_ns)
{
	return (struct settle){ .allowed_ns = settle_ns,
				.began_ns = now,
				.waited_before_ns = waited_ns,
				.clean_needed = SETTLE_CLEAN_SAMPLES };
}

static uint64_t less(uint64_t from, uint64_t amount)
{
	return from > amount ? from - amount : 0;
}

/*
 * From the totals, not sample by sample: the kernel adds a wait only once it is over, so one long
 * wait arrives at once and must pay for the samples that it spanned.
 */
static uint64_t time_left(const struct settle *settle, uint64_t now, uint64_t waited_ns)
{
	uint64_t elapsed = less(now, settle->began_ns);
	uint64_t used = less(elapsed, less(waited_ns, settle->waited_before_ns));

	return less(settle->allowed_ns, MAX(used, elapsed / SETTLE_STRETCH_MAX));
}

enum settle_step settle_sample(struct settle *settle, bool clean, uint64_t now, uint64_t waited_ns)
{
	uint64_t left = time_left(settle, now, waited_ns);

	settle->clean_in_a_row = clean ? settle->clean_in_a_row + 1 : 0;
	if (settle->clean_in_a_row >= settle->clean_needed)
		return SETTLE_CLEAN;
	if (!left)
		return clean ? SETTLE_CLEAN : SETTLE_DIRTY;
	if (clean)
		settle->pause_ns = PAUSE_LEAST;
	else
		settle->pause_ns =
			MAX(PAUSE_LEAST, MIN(MIN(2 * settle->pause_ns, PAUSE_MOST), left));
	return SETTLE_AGAIN;
}

#include "soak/progress.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#define BAR "##############################"
#define BAR_WIDTH ((int)sizeof(BAR) - 1)
#define NAME_BYTES 20
#define REDRAW_EVERY (100 * MILLISECOND)

struct progress progress_new(bool quiet)
{
	return (struct progress){ .shown = !quiet && isatty(STDERR_FILENO) };
}

void progress_draw(struct progress *progress, const struct trial *trial, uint64_t ahead)
{
	if (!progress->shown || now_ns() - progress->drawn_ns < REDRAW_EVERY)
		return;

	auto_free char *name =
		text_clean(trial_name(trial), strnlen(trial_name(trial), NAME_BYTES));
	uint64_t done = trial_done(trial) + ahead, total = trial_total(trial);

	fprintf(stderr, "\r[%-*.*s] %s/%s %s\033[K", BAR_WIDTH, (int)(done * BAR_WIDTH / total),
		BAR, format_count(done).text, format_count(total).text, name);
	progress->drawn_ns = now_ns();
}

void progress_draw_heap_pass(struct progress *progress)
{
	if (!progress->shown)
		return;
	fputs("\rMemory grows: looking for the lines\033[K", stderr);
	progress->drawn_ns = now_ns();
}

void progress_clear(struct progress *progress)
{
	if (progress->drawn_ns)
		fputs("\r\033[K", stderr);
	progress->drawn_ns = 0;
}

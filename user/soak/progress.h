/* A progress bar on stderr, when that is a terminal. */
#pragma once

#include "soak/trial.h"

struct progress {
	bool shown;
	uint64_t drawn_ns;
};

struct progress progress_new(bool quiet);
/* `ahead` iterations have been run since the trial's last sample. */
void progress_draw(struct progress *progress, const struct trial *trial, uint64_t ahead);
/* In place of the bar, during a pass whose length is not known. */
void progress_draw_heap_pass(struct progress *progress);
void progress_clear(struct progress *progress);

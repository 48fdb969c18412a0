/* Follows the tallies of a watch's warm processes. /proc is read off the loop. */
#pragma once

#include <sys/types.h>

#include "judge/tallies.h"

struct tallied_process {
	uint32_t serial;
	uint64_t warm_at; /* an exec changes it, and starts the process afresh */
	pid_t pid;
	unsigned readings;
	struct tallies baseline, previous, latest;
};

struct tallied_processes {
	VEC(struct tallied_process) list;
};

struct tally_watch {
	struct tallied_processes read, noted;
	struct tally_round *round; /* under way, or nullptr */
};

void tally_watch_note(struct tally_watch *watch, uint32_t serial, pid_t pid, uint64_t warm_at);
/*
 * Adds to `leaks` what had grown at both of the last two readings, if any process could be read.
 * Then starts on the processes that were noted since the last call.
 */
void tally_watch_turn(struct tally_watch *watch, struct leaks *leaks);
void tally_watch_free(struct tally_watch *watch);

/* The guardian's side of a launch. */
#pragma once

#include <sys/types.h>

/* One packet on the channel between bursar and its guardian. */
struct order {
	enum {
		ORDER_GUARD, /* value: whether to kill the tree when bursar is gone */
		ORDER_SPARE, /* value: a PID */
		NEWS_READY,  /* from the guardian, first */
		NEWS_STATUS, /* from the guardian. value: the command's status, as wait(2) gives it
			      */
	} what;
	int value;
};

/*
 * Reaps the tree and takes orders, until bursar closes the channel. Its exit status is the number
 * of processes that it could not kill. All signals must be blocked.
 */
[[noreturn]] void guardian_serve(int channel, pid_t command, const char *address,
				 int bursars_oom_score);

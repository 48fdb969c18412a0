/* The guardian's side of a launch. */
#pragma once

#include <sys/types.h>

/* One packet on the channel between bursar and its guardian. */
struct order {
	enum {
		ORDER_GUARD,  /* value: whether to kill the tree when bursar is gone */
		ORDER_SPARE,  /* value: a PID */
		ORDER_SIGNAL, /* value: a signal for the command and bursar's process group */
		NEWS_ENDED,   /* from the guardian. value: the command's status */
	} what;
	int value;
};

/* Reaps the tree and takes orders, until bursar closes the channel. All signals must be blocked. */
_Noreturn void guardian_serve(int channel, pid_t command);

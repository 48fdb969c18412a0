/* What a process can pile up that is counted, since /proc gives it no identity. */
#pragma once

#include "judge/leaks.h"

enum tally_kind {
	TALLY_INOTIFY,
	TALLY_EPOLL,
	TALLY_MAPPINGS,
	TALLY_UNJOINED,
	TALLIES,
};

struct tally_class {
	const char *name;	 /* in reports, baselines, metrics and --tolerance */
	const char *noun;	 /* in sentences */
	const char *remedy;	 /* a sentence */
	enum resource_kind kind; /* it is checked if that kind is */
	int64_t soak_tolerance;	 /* of steady growth */
	int64_t tolerance;	 /* between two moments */
};

extern const struct tally_class tally_classes[TALLIES];

#define for_each_tally(tally) for (enum tally_kind tally = 0; tally < TALLIES; tally++)

struct tallies {
	int64_t count[TALLIES];
	/* Of those, the registrations of fds that are open, and the stacks that glibc may cache. */
	int64_t benign[TALLIES];
};

/* nullptr if there is none of that name. */
const struct tally_class *tally_named(const char *name);
/* What leaks_add_gauge() should judge of two readings. */
struct gauge_leak tally_growth(enum tally_kind tally, const struct tallies *then,
			       const struct tallies *now);
bool tally_is_checked(enum tally_kind tally, unsigned kinds);

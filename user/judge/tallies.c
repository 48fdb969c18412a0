#include "judge/tallies.h"

#include <string.h>
#include <sys/param.h>

/* Heaps and JIT compilers map and split memory as they warm up. Linux allows 65,530 mappings. */
const struct tally_class tally_classes[TALLIES] = {
	[TALLY_INOTIFY] = { "inotify_watches", "inotify watches",
			    "Each inotify_add_watch() needs its inotify_rm_watch().",
			    .kind = RESOURCE_FD },
	[TALLY_EPOLL] = { "epoll_registrations", "epoll registrations",
			  "Remove an fd with EPOLL_CTL_DEL before closing it: while a copy of it "
			  "is "
			  "open, it stays registered.",
			  .kind = RESOURCE_FD },
	[TALLY_MAPPINGS] = { "mappings", "memory mappings",
			     "Each mmap() needs its munmap(); mmap() fails at vm.max_map_count.",
			     .kind = RESOURCE_MAP, .soak_tolerance = 32, .tolerance = 4096 },
	[TALLY_UNJOINED] = { "unjoined_threads",
			     "stacks of threads that ended and were never joined",
			     "Call pthread_join() or pthread_detach() for each thread.",
			     .kind = RESOURCE_THREAD },
};

const struct tally_class *tally_named(const char *name)
{
	for_each_tally(
		tally) if (!strcmp(tally_classes[tally].name, name)) return &tally_classes[tally];
	return nullptr;
}

struct gauge_leak tally_growth(enum tally_kind tally, const struct tallies *then,
			       const struct tallies *now)
{
	return (struct gauge_leak){ tally_classes[tally].name, then->count[tally],
				    now->count[tally],
				    .tolerance = tally_classes[tally].tolerance +
						 MAX(now->benign[tally] - then->benign[tally], 0) };
}

bool tally_is_checked(enum tally_kind tally, unsigned kinds)
{
	return kinds & 1U << tally_classes[tally].kind;
}

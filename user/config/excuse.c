#include "config/excuse.h"

#include "judge/known.h"

struct leaks *leaks_for(const struct options *options)
{
	struct leaks *leaks = leaks_new(options->leaks);

	vec_foreach(pattern, &options->leaks_in.list)
		leaks_only_in(leaks, *pattern);
	leaks_ignore(leaks, &options->ignore);
	leaks->warn = options->warn_of_leaks;
	leaks->known_file = known_hold(options->known);
	return leaks;
}

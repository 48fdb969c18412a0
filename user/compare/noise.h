/* How high one measure of each of many subjects can come out in a run of unchanged code. */
#pragma once

#include "view/measures.h"

constexpr size_t BASE_RUNS_LEAST = 3;

struct noise {
	size_t subject; /* the caller's */
	size_t runs;
	double low, middle, high; /* of the base runs */
	double variance;	  /* of their logarithms */
	double spike;		  /* by how much the highest stands above all others */
	double latest;		  /* the figure to judge */
	double limit;		  /* set by noise_judge() */
	bool heavier;		  /* likewise */
	bool moved;		  /* set by noise_find_moves() */
	size_t moved_from;
};

/* Changes `values`, of which there are at least BASE_RUNS_LEAST, and none negative. */
struct noise noise_of(const struct compared_measure *measure, double *values, size_t runs);

/* Judges all at once, since they share one chance of a false alarm. Reorders them. */
void noise_judge(const struct compared_measure *measure, struct noise *subjects, size_t count);

/*
 * Pairs each subject that got lighter with one that got heavier by a like amount. A garbage
 * collection or a lazy import moves so after any change to the code, and nothing has grown.
 */
void noise_find_moves(const struct compared_measure *measure, struct noise *subjects, size_t count);

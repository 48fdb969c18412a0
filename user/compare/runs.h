/* The figures of several runs, by test, command and total. */
#pragma once

#include "view/measures.h"
#include "view/columns.h"

enum side {
	SIDE_BASE,
	SIDE_NEW,
	SIDES
};

struct run {
	enum side side;
	double command_exit;	     /* -1 for none */
	bool cut_short;		     /* killed, interrupted or not measured whole */
	double pace;		     /* its CPU time over that of a usual base run; 0 if unknown */
	double added[MEASURE_COUNT]; /* what its tests use that the base runs lack */
};

/* One subject in one run: the mean of its instances. */
struct run_figures {
	size_t run, instances;
	double values[MEASURE_COUNT]; /* NAN for what was not measured */
};

struct subject {
	enum subject_kind kind;
	const char *name;
	const char *job; /* of a command: the name of its report */
	bool seen[SIDES];
	const char *unusable[SIDES]; /* static: why an instance has no figures */
	VEC(struct run_figures) figures;
	VEC(struct run_figures) set_aside; /* of unusable instances in the new runs */
};

/* A zeroed one is empty. */
struct runs {
	VEC(struct run) list;
	VEC(struct subject) subjects;
	size_t count[SIDES];
	size_t skipped;	      /* other JSON files, and reports that account for no job */
	size_t omitted_spans; /* that the reports had no room for */
	json_t *index;	      /* from a subject's kind, job and name to its place */
	struct string_pool names;
};

/* For the spans of a walk. */
struct columns runs_span_columns(void);
/* A null report is a file that was skipped. */
void runs_add(struct runs *runs, enum side side, const json_t *report, const struct columns *spans);
void runs_free(struct runs *runs);

/* Whether it is a test that both sides skip. */
bool subject_never_ran(const struct subject *subject);
/* Whether its totals are less than those of the whole job. */
bool report_is_cut_short(const json_t *report);

/* The agent's policy file: the operator's budgets for jobs, and what a sidecar watches. */
#pragma once

#include "config/options.h"
#include "serve/facts.h"

#define CHARTER_SECTIONS_MAX 256

enum section_kind {
	SECTION_DEFAULT,
	SECTION_MAXIMUM,
	SECTION_WATCH,
};

enum on_loss {
	LOSS_UNSAID,
	LOSS_CONTINUE,
	LOSS_STOP,
};

struct section {
	enum section_kind kind;
	char *name; /* "" if it has none */
	char *text; /* all that it says, to tell whether a reload changed it */
	int line;

	/* It applies if, of each list that is not empty, one entry matches. */
	VEC(uid_t) users;
	struct strings cgroups, commands;

	struct options options;
	enum on_loss on_loss;
	uint64_t warm_up_ns, every_ns; /* of a watch */
};

struct charter {
	VEC(struct section *) sections;
};

/* After an error `charter` is empty. */
int charter_read(struct charter *charter, const char *path);
void charter_free(struct charter *charter);

/* Adds a watch, with no budget, on every other container. */
void charter_watch_neighbours(struct charter *charter);
bool charter_has_watch(const struct charter *charter);

bool section_applies(const struct section *section, const struct facts *facts);
void section_free(struct section *section);

/* What the operator asks of one job. */
struct terms {
	struct options options; /* holds nothing to free */
	unsigned lowered;	/* a bit for each budget that the client wanted higher */
	bool continue_on_loss;
};

struct terms charter_terms(const struct charter *charter, const struct facts *facts,
			   const struct options *wanted);

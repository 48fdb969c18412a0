/* The agent's policy file: the operator's budgets for jobs, and what a sidecar watches. */
#pragma once

#include "config/options.h"
#include "agent/facts.h"

#define AGENT_POLICY_SECTIONS_MAX 256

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

struct agent_policy {
	VEC(struct section *) sections;
};

/* After an error `policy` is empty. */
int agent_policy_read(struct agent_policy *policy, const char *path);
void agent_policy_free(struct agent_policy *policy);

/* Adds a watch, with no budget, on every other container. */
void agent_policy_watch_neighbours(struct agent_policy *policy);
bool agent_policy_has_watch(const struct agent_policy *policy);

bool section_applies(const struct section *section, const struct facts *facts);
void section_free(struct section *section);

/* What the operator asks of one job. */
struct terms {
	struct options options; /* holds nothing to free */
	unsigned lowered;	/* a bit for each budget that the client wanted higher */
	bool continue_on_loss;
};

struct terms agent_policy_terms(const struct agent_policy *policy, const struct facts *facts,
				const struct options *wanted);

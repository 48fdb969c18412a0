/* Budgets that some runs would have passed, with headroom. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "bpf/budget_types.h"

constexpr double SUGGEST_DEFAULT_HEADROOM = 2;

/* A zeroed one, but for its headroom, has seen no run. */
struct suggestion {
	double headroom;
	size_t runs, left_out;
	size_t failed;		       /* of `runs` */
	double most[BUDGET_COUNT];     /* the most that any run used */
	size_t measured[BUDGET_COUNT]; /* by how many runs */
	double cpus_most;
};

void suggestion_add(struct suggestion *suggestion, const json_t *report);
/* 0 for a budget that it does not set. */
double suggestion_limit(const struct suggestion *suggestion, enum budget budget);
/* As a policy file. Fails if no run was of use. */
int suggestion_print(FILE *out, const struct suggestion *suggestion);

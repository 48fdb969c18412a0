/* The report's `processes`: those that used most CPU, and one row for the rest. */
#pragma once

#include "core/core.h"

#define ROWS_MAX 500

struct rows {
	struct engine *engine;
	uint32_t account;
	VEC(struct proc) list; /* finished ones */
	uint64_t adopted;      /* how many processes joined other than by a fork */
};

void rows_begin(struct rows *rows, struct engine *engine, uint32_t account);
void rows_add_finished(struct rows *rows, const struct proc *proc);
/* With the members that still run. Then it reads `books`, which so cover all that the rows do. */
void rows_report(struct rows *rows, uid_t viewer, struct report *report, struct books *books);
void rows_free(struct rows *rows);

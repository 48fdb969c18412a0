/* The report's `processes`: those that used most CPU, and one row for the rest. */
#pragma once

#include "core/commands.h"

#define ROWS_MAX 500

struct row {
	struct proc proc;
	char script[SCRIPT_SIZE];
	const char *args;
};

struct rows {
	struct engine *engine;
	uint32_t account;
	uid_t viewer;
	bool with_args;
	VEC(struct row) list;	  /* finished ones */
	uint64_t floor_ns;	  /* one that used less CPU cannot be listed any more */
	struct rows *gathering;	  /* the unfinished ones, while a report is made */
	struct commands commands; /* of all finished ones */
	uint64_t adopted;	  /* how many processes joined other than by a fork */
};

void rows_begin(struct rows *rows, struct engine *engine, uint32_t account, uid_t viewer,
		bool with_args);
void rows_add_finished(struct rows *rows, const struct proc *proc);
/* With the members that still run. Then it reads `books`, which so cover all that the rows do. */
void rows_report(struct rows *rows, struct report *report, struct books *books);
void rows_free(struct rows *rows);

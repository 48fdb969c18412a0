/* Words for what each process was running, and for who used what. */
#pragma once

#include "view/findings.h"

/* "python3 worker.py", or "make", from a row with a comm. The caller frees it. */
char *phrase_command(const json_t *row, const char *otherwise);
/* The same for a table of processes: the whole command line, if the report has it. */
char *phrase_command_line(const json_t *row);

/* "cc1: 140 processes, 11.2 s; as: ...". nullptr unless it says more than the table of processes.
 */
char *phrase_command_totals(const json_t *report);

/* Adds to the finding of a breach who held the memory. */
void tell_memory_holders(struct finding *finding, const json_t *budget);

/*
 * What is read from a job when a limit on time has fired: the stacks of Go, Java and the like, and
 * who waits for whom. A job that is to be killed is stopped meanwhile, so that it neither computes
 * on nor changes under the reader.
 */
#pragma once

#include <stdint.h>

struct job;

struct dumping {
	uint64_t give_up; /* 0 unless it is under way */
	struct dump_work *work;
	bool froze;
	uint64_t stopped_before_ns; /* the job's own time stopped, if we have stopped it since */
};

/* Before a kill begins. It does nothing for a job that cannot have such a runtime. */
void dumps_begin(struct job *job);
/* While it is under way. Returns when it next wants to be called. */
uint64_t dumps_step(struct job *job);
/* Lets the kill go ahead, with or without the dumps. */
void dumps_end(struct job *job);

/* The kernel ends a loop without asking us, unless it is told beforehand that there is a JIT. */
void dumps_note_exec(struct job *job, const char *exe);

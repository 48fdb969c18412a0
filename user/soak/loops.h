/* The verbs `soak` and `sample`, by which a program soaks a loop of its own. */
#pragma once

#include "socket/server.h"
#include "soak/progress.h"

#define SCENARIOS_MAX 1000

/* Where one client's loops are recorded. It must outlast them, or call loops_abandon(). */
struct loops {
	struct scenarios scenarios;
	const char *only;		  /* the one name to run, or nullptr */
	const struct soak_plan *defaults; /* nullptr outside `bursar soak` */
	const char *no_probes;		  /* why there is to be no second pass, or nullptr */
	struct progress progress;
	struct loop *running;
};

/* The `soak` verb. `proc_dir` is the client's folder in /proc, and is taken over. */
int loops_start(struct loops *loops, struct client *client, int proc_dir,
		const struct wire_message *request);
/* Those that have the client's loop, or nullptr if it runs none. */
struct loops *loops_of(const struct client *client);

/* The `sample` verb, in three steps. The first returns nullptr if it has answered already. */
struct loop_sample *sample_begin(struct client *client, const struct wire_message *request);
/* Reads /proc, which is slow for a client with many fds or mappings. For any thread. */
void sample_read(void *sample);
/* Answers, and frees the sample. `client` is nullptr if it has gone. */
void sample_end(void *sample, struct client *client);

size_t loops_running(const struct loops *loops, pid_t client);

/* Records the loops that are still running as incomplete, and drops their clients. */
void loops_abandon(struct loops *loops);

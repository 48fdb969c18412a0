/*
 * Threads for work that is slow or can block, so that the event loop never waits for it. Each user
 * has a thread of their own for each queue, which runs its work in order and ends after a minute
 * without any. Only the loop's thread may call these functions.
 */
#pragma once

#include <event2/event.h>
#include <sys/types.h>

enum work_queue {
	/* These run at normal priority. */
	WORK_REPORT,  /* names stacks, then judges and renders what refers to them */
	WORK_INSPECT, /* examines executables */
	WORK_CLOSE,   /* closes what clients send, which can block for ever */
	/* These keep the loop's priority. They are for short work that can block. */
	WORK_LOCATE, /* opens a file before the workload deletes it */
	WORK_ENFORCE,
	WORK_SEARCH, /* looks for the servers that a job waits on, which no kill must wait for */
};

typedef void work_fn(void *context);

/* Completions are delivered by this loop. */
int workers_open(struct event_base *base);
/* Finishes all work but that of WORK_CLOSE and WORK_LOCATE, which is abandoned. */
void workers_close(void);

/*
 * Calls `run` on the user's thread, then `done` from the loop; either may be nullptr. Until `done`,
 * what `run` uses belongs to the thread. The result is valid until then too.
 */
struct work *work_start(enum work_queue queue, uid_t user, work_fn *run, work_fn *done,
			void *context);
/* Its `done` will not be called; its `run` still will. Takes nullptr. */
void work_cancel(struct work *work);

/* How much of the user's work has not finished running. */
size_t work_backlog(enum work_queue queue, uid_t user);
/* Blocks until the queue is empty for all users, and calls each `done`. For shutting down. */
void work_finish(enum work_queue queue);

/* Closes an fd that `user` can make slow to close: a lingering socket, a file on FUSE. Takes -1. */
void close_later(enum work_queue queue, uid_t user, int fd);

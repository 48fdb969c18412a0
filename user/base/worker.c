/* The loop shares no lock with a worker: it would inherit the worker's wait for a CPU. */
#include "base/worker.h"

#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"

#define IDLE_LIFE (60 * SECOND)
#define TRIM_AFTER_CPU (50 * MILLISECOND)
#define PARTING_WAIT (100 * MILLISECOND)
#define STACK_SIZE (1 << 20)
#define COMPLETIONS_PER_TURN 64

struct work {
	struct work *next;
	work_fn *run, *done;
	void *context;
};

struct worker {
	LIST_ENTRY(worker) link;
	enum work_queue queue;
	uid_t user;
	pthread_t thread;
	bool has_thread;
	sem_t added, progress;
	/* One list. The last work delivered stays at its head, since the thread reads its `next`.
	 */
	struct work *delivered, *ran, *last;
	atomic_size_t backlog;
	size_t undelivered;
	uint64_t used_at;
};

static LIST_HEAD(, worker) workers;
static struct event *completions;
static int wakeup = -1; /* stays open if a blocked thread outlives the loop */

/* Returns false if there was none, which tells the thread to end. */
static bool run_next(struct worker *worker)
{
	struct work *work = worker->ran->next;

	if (!work)
		return false;
	worker->ran = work;
	if (work->run)
		work->run(work->context);
	worker->backlog--;
	sem_post(&worker->progress);
	eventfd_write(wakeup, 1);
	return true;
}

static void worker_free(struct worker *worker)
{
	free(worker->delivered);
	free(worker);
}

static void *serve(void *argument)
{
	struct worker *worker = argument;
	uint64_t trimmed_at = 0;

	pthread_setname_np(pthread_self(), "bursar-worker");
	/* On Linux this sets the calling thread's niceness alone, and its children's. */
	if (worker->queue < WORK_LOCATE && getpriority(PRIO_PROCESS, 0) < 0)
		setpriority(PRIO_PROCESS, 0, 0);
	while (!TEMP_FAILURE_RETRY(sem_wait(&worker->added)) && run_next(worker)) {
		/* A large report leaves free pages all over the heap, and free() keeps those. */
		if (!worker->backlog &&
		    clock_ns(CLOCK_THREAD_CPUTIME_ID) > trimmed_at + TRIM_AFTER_CPU) {
			malloc_trim(0);
			trimmed_at = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		}
	}
	worker_free(worker);
	return nullptr;
}

static bool start_thread(struct worker *worker)
{
	pthread_attr_t attributes;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setsigmask_np(&attributes, &all);
	worker->has_thread = !pthread_create(&worker->thread, &attributes, serve, worker);
	pthread_attr_destroy(&attributes);
	return worker->has_thread;
}

static struct worker *find(enum work_queue queue, uid_t user)
{
	struct worker *worker;

	LIST_FOREACH(worker, &workers, link)
		if (worker->queue == queue && worker->user == user)
			break;
	return worker;
}

struct work *work_start(enum work_queue queue, uid_t user, work_fn *run, work_fn *done,
			void *context)
{
	struct worker *worker = find(queue, user);
	struct work *work = must(malloc(sizeof(*work)));

	if (!worker) {
		worker = must(calloc(1, sizeof(*worker)));
		worker->queue = queue;
		worker->user = user;
		worker->delivered = worker->ran = worker->last = must(calloc(1, sizeof(*work)));
		sem_init(&worker->added, 0, 0);
		sem_init(&worker->progress, 0, 0);
		LIST_INSERT_HEAD(&workers, worker, link);
	}
	*work = (struct work){ nullptr, run, done, context };
	worker->last = worker->last->next = work;
	worker->undelivered++;
	worker->backlog++;
	/* At the limit on tasks, doing the work here is better than losing it. */
	if (worker->has_thread || start_thread(worker))
		sem_post(&worker->added);
	else
		run_next(worker);
	return work;
}

void work_cancel(struct work *work)
{
	if (work)
		work->done = nullptr;
}

size_t work_backlog(enum work_queue queue, uid_t user)
{
	const struct worker *worker = find(queue, user);

	return worker ? worker->backlog : 0;
}

/* Returns whether there was a completion to deliver. */
static bool deliver_next(struct worker *worker)
{
	struct work *work = worker->delivered->next;

	if (worker->undelivered == worker->backlog)
		return false;
	free(worker->delivered);
	worker->delivered = work;
	worker->undelivered--;
	worker->used_at = now_ns();
	sem_trywait(&worker->progress);
	if (work->done)
		work->done(work->context);
	return true;
}

void work_finish(enum work_queue queue)
{
	for (struct worker *worker = LIST_FIRST(&workers); worker;) {
		if (worker->queue == queue && worker->undelivered) {
			while (worker->backlog)
				sem_wait(&worker->progress);
			deliver_next(worker);
			worker = LIST_FIRST(&workers);
		} else {
			worker = LIST_NEXT(worker, link);
		}
	}
}

/* For one that is idle. A thread that has a symbol helper stops it as it ends. */
static void retire(struct worker *worker, bool wait)
{
	pthread_t thread = worker->thread;

	LIST_REMOVE(worker, link);
	if (!worker->has_thread) {
		worker_free(worker);
		return;
	}
	sem_post(&worker->added);
	if (wait)
		pthread_join(thread, nullptr);
	else
		pthread_detach(thread);
}

static void on_completions(evutil_socket_t fd, short what, void *context)
{
	(void)what, (void)context;
	eventfd_read(fd, &(eventfd_t){});
	for (struct worker *worker = LIST_FIRST(&workers), *next; worker; worker = next) {
		/* What a completion starts waits for the next turn, however soon it is done. */
		size_t ready = worker->undelivered - worker->backlog;

		if (ready > COMPLETIONS_PER_TURN)
			eventfd_write(fd, 1);
		for (size_t i = 0; i < ready && i < COMPLETIONS_PER_TURN; i++)
			deliver_next(worker);
		next = LIST_NEXT(worker, link);
		if (!worker->undelivered && now_ns() - worker->used_at >= IDLE_LIFE)
			retire(worker, false);
	}
}

int workers_open(struct event_base *base)
{
	struct timeval idle = to_timeval(IDLE_LIFE);

	if (wakeup < 0 && (wakeup = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0)
		return fail_errno("cannot make an eventfd");
	completions = must(event_new(base, wakeup, EV_READ | EV_PERSIST, on_completions, nullptr));
	event_add(completions, &idle);
	return 0;
}

void workers_close(void)
{
	work_finish(WORK_SEARCH);
	work_finish(WORK_ENFORCE);
	work_finish(WORK_INSPECT);
	work_finish(WORK_REPORT);
	for (struct worker *worker = LIST_FIRST(&workers), *next; worker; worker = next) {
		/* Nothing is enforced any more, so what is not stuck gets a moment to finish. */
		for (uint64_t give_up = now_ns() + PARTING_WAIT;
		     worker->undelivered && now_ns() < give_up;)
			if (!deliver_next(worker))
				usleep(20);
		next = LIST_NEXT(worker, link);
		if (!worker->undelivered)
			retire(worker, true);
	}
	if (completions)
		event_free(take(completions));
	if (LIST_EMPTY(&workers) && wakeup >= 0)
		close(take_fd(&wakeup));
}

static void close_now(void *fd)
{
	close((int)(intptr_t)fd);
}

void close_later(enum work_queue queue, uid_t user, int fd)
{
	if (fd >= 0) // NOLINTNEXTLINE(*-no-int-to-ptr)
		work_start(queue, user, close_now, nullptr, (void *)(intptr_t)fd);
}

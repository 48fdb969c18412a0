/*
 * A breach that the client turns into the failure of one test. Its process gets a signal of its
 * choice until the work ends, and is killed if that takes longer than the grace.
 */
#include <signal.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "spans/internal.h"
#include "view/figures.h"

constexpr uint64_t DEFAULT_GRACE = 10 * SECOND;
constexpr unsigned SIGNALS_IN_GRACE = 10;
constexpr uint64_t PAUSE_LEAST = 10 * MILLISECOND;

int interrupt_read(struct span *span, const struct wire_message *request)
{
	const char *text = wire_get(request, "interrupt");
	struct options *options = &span->options;
	int64_t signal;

	if (!text)
		return 0;
	if (wire_integer(text, &signal) || signal < 0 || signal > SIGRTMAX)
		return fail(EINVAL, "interrupt is the number of a signal, or 0 for none");
	if (span->reach == REACH_CHILD || !options->report_only)
		return fail(EINVAL,
			    "interrupt needs enforce=report, and a span within one process");
	span->interrupt = (struct interrupt){
		.wanted = true,
		.signal = (int)signal,
		.grace_ns = wire_get(request, "grace") ? options->grace_ns : DEFAULT_GRACE,
	};
	/* The kill that ends this grace has none of its own. */
	options->grace_ns = 0;
	return 0;
}

/* A clock that stands while the span's thread waits for a CPU, and while the span is stopped. */
static uint64_t grace_clock(const struct span *span)
{
	struct books books = job_books(span->job);
	struct thread thread = span_thread(span);

	return books.now - thread_wait_so_far(&thread, books.now) - books.state_ns[STATE_STOPPED];
}

/* The work may be waiting for them where no handler runs, as in system(3). */
static void kill_children(const struct span *span)
{
	struct engine *engine = span->scope->core->engine;

	for_each_proc_in(proc, engine, span->account)
		if (proc->serial != span->proc.serial)
			member_signal(engine, span->account, proc, SIGKILL);
}

static void kill_caller(struct span *span)
{
	span_note(span, false,
		  "it had not ended %s after it was interrupted, so its process was killed",
		  say_duration((double)span->interrupt.grace_ns).text);
	span->options.report_only = false;
	job_abort(span->job);
}

static void tick(evutil_socket_t, short, void *context)
{
	struct span *span = context;
	struct interrupt *interrupt = &span->interrupt;
	uint64_t clock = grace_clock(span), period = interrupt->grace_ns / SIGNALS_IN_GRACE;

	if (!span->absent_thread)
		interrupt->used_ns += MAX((int64_t)(clock - interrupt->clock), 0);
	interrupt->clock = clock;
	if (!span->absent_thread && interrupt->used_ns >= interrupt->due_ns) {
		/* Counted, not timed, so that our own lateness takes no signal away. */
		if (interrupt->sent++ == SIGNALS_IN_GRACE || !period) {
			kill_caller(span);
			return;
		}
		member_signal(span->scope->core->engine, span->account, &span->proc,
			      interrupt->signal);
		kill_children(span);
		interrupt->due_ns = interrupt->used_ns + period;
	}

	uint64_t left = interrupt->due_ns - MIN(interrupt->due_ns, interrupt->used_ns);
	struct timeval pause = to_timeval(MAX(left, PAUSE_LEAST));

	evtimer_add(interrupt->timer, &pause);
}

void interrupt_begin(void *context, struct job *)
{
	struct span *span = context;

	span->interrupt.timer = must(evtimer_new(span->scope->core->base, tick, span));
	span->interrupt.clock = grace_clock(span);
	tick(-1, 0, span);
}

void interrupt_end(struct span *span)
{
	if (!span->interrupt.timer)
		return;
	event_free(take(span->interrupt.timer));
	kill_children(span);
}

/* The thread that runs a test also does work that is not the test's, and then leaves its span. */
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "spans/internal.h"

static struct thread thread_of(const struct span *span, int64_t tid)
{
	return tid > 0 && tid <= INT32_MAX
		       ? thread_by_tid(span->scope->core->engine, &span->proc, (pid_t)tid)
		       : (struct thread){};
}

/* Returns its id, or 0 if the field names no thread that is in the span. */
static pid_t move_out(const struct span *span, const char *field)
{
	int64_t tid = 0;

	wire_integer(field, &tid);

	struct thread thread = thread_of(span, tid);

	if (span->overlap || !thread.task || thread.account != span->account)
		return 0;
	job_take_thread(job_setup_of(span->job)->parent, &thread);
	return (pid_t)tid;
}

void span_thread_leaves(struct span *span, const char *field)
{
	span->absent_thread = move_out(span, field);
	if (!span->absent_thread)
		return;
	job_discount_own_delay(span->job, now_ns());
	job_hold_own_clocks(span->job, true);
}

void span_thread_returns(struct span *span)
{
	struct thread thread = thread_of(span, span->absent_thread);

	if (!span->absent_thread)
		return;
	span->absent_thread = 0;
	job_hold_own_clocks(span->job, false);
	/* It may have been put under other budgets meanwhile, which it must not get out of. */
	if (thread.task &&
	    thread.account == account_status(span->scope->core->engine, span->account).parent)
		job_take_thread(span->job, &thread);
}

int verb_stop(void *spans, struct client *client, const struct wire_message *request)
{
	struct span *span = span_on(client);

	if (!span)
		return -EINVAL;
	if (span->reach == REACH_CHILD || span->phase != PHASE_WORKING)
		return fail(EINVAL, "only a span that is at work within this process can stop");
	if (span->job && span->options.limit[BUDGET_CPU] &&
	    retry_when_scaled(spans, client, span->job, verb_stop, request))
		return 0;

	uint64_t asked = now_ns();

	/* Its thread has been asleep since it asked, which is long if we are starved. */
	job_discount_own_delay(span->job, asked);
	span_stop_work(span);
	span->stopped_at = asked;
	span->settles_at_end = true;
	wire_foreach(field, request)
		if (!strcmp(field->key, "thread"))
			move_out(span, field->value);
	job_discount_own_delay(job_setup_of(overlap_head(span)->job)->parent, asked);
	client_reply(client, nullptr);
	return 0;
}

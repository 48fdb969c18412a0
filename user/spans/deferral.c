/*
 * A span whose leftovers may belong to something that outlives it, such as a fixture that connects
 * at its first use. It gives up its account and its connection, keeps what identifies each thing
 * that it left, and is scanned for those alone when its client reopens it.
 */
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "spans/internal.h"

constexpr size_t DEFERRED_OF_USER_MAX = 20000;
constexpr size_t DEFERRED_BYTES_OF_USER_MAX = 64 << 20;
/* What a thread or a child makes after the deferral is nobody's, so they get this long to finish.
 */
constexpr uint64_t TASKS_SETTLE = 100 * MILLISECOND;

static int by_identity(const void *a, const void *b)
{
	const struct identity *left = a, *right = b;

	return ORDER(left->made_at, right->made_at) ?: ORDER(left->number, right->number) ?:
	       ORDER(left->inode, right->inode) ?: ORDER(left->kind, right->kind);
}

bool deferral_covers(const struct span *span, struct identity identity)
{
	return !span->deferral.reopened || vec_search(&span->deferral.left, &identity, by_identity);
}

bool deferral_note(struct span *span, struct identity identity)
{
	if (span->deferral.allowed)
		*vec_push(&span->deferral.left) = identity;
	return deferral_covers(span, identity);
}

uint32_t span_tasks_account(const struct span *span)
{
	return span->deferral.reopened ? job_account(span->scope->job) : span->account;
}

/* Of the parts whose size is up to the client. */
static size_t kept_bytes(const struct span *span)
{
	const struct span_baseline *baseline = &span->baseline;
	size_t bytes = vec_bytes(&span->deferral.left) + vec_bytes(&baseline->mappings.ids) +
		       vec_bytes(&baseline->serials) + vec_bytes(&baseline->pauses) +
		       rules_bytes(&span->options.ignore) + rules_bytes(&span->options.release);

	vec_foreach(pattern, &span->options.leaks_in.list)
		bytes += sizeof(*pattern) + strlen(*pattern);
	return bytes;
}

static bool user_has_room(const struct span *span)
{
	size_t count = 0, bytes = kept_bytes(span);

	vec_foreach(scope, &span->scope->spans->scopes) {
		if (job_setup_of((*scope)->job)->owner != job_setup_of(span->scope->job)->owner)
			continue;
		count += (*scope)->deferred_count;
		bytes += (*scope)->deferred_bytes;
	}
	return count < DEFERRED_OF_USER_MAX && bytes <= DEFERRED_BYTES_OF_USER_MAX;
}

bool deferral_is_due(const struct span *span, bool settled)
{
	const struct leak_scan *scan = &span->scan;
	const size_t *found = scan->leaks->found;

	if (!span->deferral.allowed || span->overlap || job_exceeded(span->job) || span->unsure ||
	    scan->partial || scan->ownerless || scan->leaks->gauges.count ||
	    !(leaks_count(scan->leaks) || leaks_have_moved(scan->leaks)) || !user_has_room(span))
		return false;
	return settled || !(found[RESOURCE_THREAD] + found[RESOURCE_PROC]) ||
	       scan->began >= span->settle.began_ns + TASKS_SETTLE;
}

void span_defer(struct span *span)
{
	struct deferral *deferral = &span->deferral;
	auto_wire struct wire_line reply = wire_start("ok verdict=deferred");

	wire_add_integer(&reply, "reopen", (int64_t)span->id);
	client_reply(span->client, &reply);
	deferral->allowed = false;
	deferral->count = leaks_count(span->scan.leaks) ?: leaks_known(span->scan.leaks);
	vec_sort(&deferral->left, by_identity);
	span_free_scans(span);
	deferral->entry = span_entry(span);
	span_detach(span);
	job_free(take(span->job));
	vec_free(&span->credit.by_thread);
	span->credit = (struct settle_credit){};
	TAILQ_INSERT_TAIL(&span->scope->deferred, span, link);
	span->scope->deferred_count++;
	deferral->bytes = kept_bytes(span);
	span->scope->deferred_bytes += deferral->bytes;
}

static void take_off_list(struct span *span)
{
	TAILQ_REMOVE(&span->scope->deferred, span, link);
	span->scope->deferred_count--;
	span->scope->deferred_bytes -= span->deferral.bytes;
}

int verb_reopen(void *spans, struct client *client, const struct wire_message *request)
{
	struct caller caller;
	struct span *span;
	int64_t id = 0;
	int error = caller_find(spans, client, &caller);

	if (error)
		return error;
	if (client_state(client, span_abandon))
		return fail(EBUSY, "this connection has a span open; each needs its own");
	wire_integer(wire_get(request, "id"), &id);
	TAILQ_FOREACH(span, &caller.scope->deferred, link)
		if (span->id == (uint64_t)id && span->proc.serial == caller.proc.serial)
			break;
	if (!span)
		return fail(ENOENT, "this process has no deferred span of that id");

	/* Its new account stays empty, so no process-wide span may come to share it. */
	span->reach = REACH_THREAD;
	memset(span->options.limit, 0, sizeof(span->options.limit));
	span->growth_bytes = 0;
	error = span_start_job(span, job_of(caller.scope->core, caller.proc.account));
	span->parent = nullptr;
	if (error)
		return error;
	if (wire_get(request, "settled"))
		span->options.settle_ns = 0;
	span->deferral.reopened = span->settles_at_end = true;
	take_off_list(span);
	span_attach(span, client);
	client_reply(client, nullptr);
	return 0;
}

void deferrals_abandon(struct span_scope *scope)
{
	struct span *span;

	while ((span = TAILQ_FIRST(&scope->deferred))) {
		take_off_list(span);
		span_note(span, true,
			  "it left %zu open or running, and the program ended before the fixtures "
			  "that may have released them",
			  span->deferral.count);

		struct span_record entry = span_entry(span);

		span_record(span, &entry);
		span_free(span);
	}
}

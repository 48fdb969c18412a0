/* Files of known leaks that clients send, and what the spans of one process use of them together.
 */
#include <limits.h>
#include <string.h>

#include "base/error.h"
#include "core/holdings.h"
#include "judge/known.h"
#include "report/json.h"
#include "spans/internal.h"
#include "view/known.h"

#define FILES_OF_JOB_MAX 1000
#define DESCRIBED_SPANS_MAX 100
#define BYTES_OF_USER_MAX (16 * (size_t)KNOWN_BYTES_MAX)

/* bursar opens no file for a client, so a file comes as text, in parts. */
struct upload {
	LIST_ENTRY(upload) link;
	uid_t user;
	char *text;
	size_t length;
};

static void upload_free(void *state)
{
	struct upload *upload = state;

	LIST_REMOVE(upload, link);
	free(upload->text);
	free(upload);
}

static char *take_upload(struct client *client)
{
	struct upload *upload = client_state(client, upload_free);
	char *text = upload ? take(upload->text) : nullptr;

	if (upload)
		upload_free(upload);
	client_keep(client, upload_free, nullptr);
	return text ?: must(strdup(""));
}

static size_t bytes_of_user(const struct spans *spans, uid_t user)
{
	const struct upload *upload;
	size_t bytes = 0;

	LIST_FOREACH(upload, &spans->uploads, link)
		bytes += upload->user == user ? upload->length : 0;
	vec_foreach(scope, &spans->scopes)
		bytes += job_setup_of((*scope)->job)->owner == user || !spans->ensure_job
				 ? (*scope)->known.bytes
				 : 0;
	return bytes;
}

static int add_part(struct spans *spans, struct client *client, const char *part)
{
	struct upload *upload = client_state(client, upload_free);
	uid_t user = client_peer(client)->uid;

	if (bytes_of_user(spans, user) + strlen(part) > BYTES_OF_USER_MAX)
		return fail(ENOSPC, "a user's files of known leaks are limited to 16 MiB in all");
	if (!upload) {
		upload = must(calloc(1, sizeof(*upload)));
		upload->user = user;
		LIST_INSERT_HEAD(&spans->uploads, upload, link);
		client_keep(client, upload_free, upload);
	}
	return known_append(&upload->text, &upload->length, part);
}

int spans_take_known(struct client *client, struct options *options)
{
	auto_free char *text = take_upload(client);

	return options->known_path ? known_parse(options->known_path, text, &options->known) : 0;
}

/* Returns its id. Each of a suite's processes sends the same file, and they share one tally. */
static int add_file(struct span_scope *scope, const char *name, const char *text)
{
	struct known *of_run = job_setup_of(scope->job)->options->known, *known;
	auto files = &scope->known.files;

	for (size_t i = 0; i < files->count; i++)
		if (!strcmp(files->items[i]->text, text))
			return (int)i + 1;
	if (files->count == FILES_OF_JOB_MAX)
		return fail(ENOSPC, "a run takes at most %d files of known leaks",
			    FILES_OF_JOB_MAX);
	if (of_run && !strcmp(of_run->text, text)) {
		*vec_push(files) = known_hold(of_run);
		return (int)files->count;
	}

	int error = known_parse(name, text, &known);

	if (error)
		return error;
	*vec_push(files) = known;
	scope->known.bytes += strlen(text);
	job_add_known(scope->job, known);
	return (int)files->count;
}

int verb_known(void *spans, struct client *client, const struct wire_message *request)
{
	const char *name = wire_get(request, "name");
	int error = add_part(spans, client, wire_get(request, "text") ?: "");
	struct caller caller;

	if (!error && wire_get(request, "more")) {
		client_reply(client, nullptr);
		return 0;
	}

	auto_free char *text = take_upload(client);
	auto_free char *label = must(strndup(name && *name ? name : "the known leaks", PATH_MAX));
	int id = error ?: caller_find(spans, client, &caller) ?: add_file(caller.scope, label, text);
	auto_wire struct wire_line reply = wire_start("ok");

	if (id < 0)
		return id;
	wire_add_integer(&reply, "id", id);
	client_reply(client, &reply);
	return 0;
}

int known_by_id(const struct span_scope *scope, const char *id, struct known **known)
{
	int64_t number;

	if (wire_integer(id, &number) || number < 1 || (size_t)number > scope->known.files.count)
		return fail(ENOENT, "known takes the id that the verb 'known' gave, not a path");
	*known = scope->known.files.items[number - 1];
	return 0;
}

/* The tally has how much one process has used of an origin, and of each key with that origin. */
static char *tally_name(uint32_t process, const struct leaks *leaks,
			const struct origin_share *share, bool whole_origin)
{
	return format_string(
		"%u %p %c%.*s", process, (void *)leaks->known_file, whole_origin ? 'o' : 'k',
		(int)(whole_origin ? share->origin_length : strlen(share->key)), share->key);
}

static size_t tallied(const json_t *tally, const char *name)
{
	return json_integer_value(json_object_get(tally, name));
}

/* Puts in `into`, which may be `tally` itself, what changes if the process has these leaks too. */
static void add_shares(json_t *into, const json_t *tally, uint32_t process,
		       const struct leaks *leaks)
{
	vec_foreach(share, &leaks->shares) {
		auto_free char *key = tally_name(process, leaks, share, false);
		auto_free char *origin = tally_name(process, leaks, share, true);
		size_t before = tallied(tally, key);
		size_t total = tallied(into, origin) ?: tallied(tally, origin);

		if (share->count <= before)
			continue;
		json_object_set_new_nocheck(into, key, json_integer((json_int_t)share->count));
		json_object_set_new_nocheck(
			into, origin, json_integer((json_int_t)(total + share->count - before)));
	}
}

static bool moved_without_room(const json_t *tally, uint32_t process, const struct leaks *leaks)
{
	json_auto_t *changed = json_object();

	add_shares(changed, tally, process, leaks);
	vec_foreach(share, &leaks->shares) {
		auto_free char *origin = tally_name(process, leaks, share, true);

		if (share->moved &&
		    (tallied(changed, origin) ?: tallied(tally, origin)) > share->allowed)
			return true;
	}
	return false;
}

void span_judge_moved(struct span *span)
{
	struct leaks *leaks = span->scan.leaks;

	if (!leaks_have_moved(leaks) ||
	    !moved_without_room(span->scope->known.tally, span->proc.serial, leaks))
		return;
	span->scan.leaks = leaks_with_moved_as_new(leaks);
	leaks_put_later(span->owner, leaks);
}

/* A moved span is judged again only when one of its origins has run out of room. */
static void index_origins(struct known_state *state, uint32_t process, const struct leaks *leaks,
			  bool is_last_moved)
{
	state->by_origin = state->by_origin ?: json_object();
	vec_foreach(share, &leaks->shares) {
		auto_free char *origin = tally_name(process, leaks, share, true);
		json_t *indexes = json_object_get(state->by_origin, origin);

		if (is_last_moved && share->moved) {
			if (!indexes) {
				indexes = must(json_array());
				json_object_set_new_nocheck(state->by_origin, origin, indexes);
			}
			json_array_append_new(indexes,
					      json_integer((json_int_t)state->moved.count - 1));
		}
		if (tallied(state->tally, origin) <= share->allowed)
			continue;
		for (size_t i = 0; i < json_array_size(indexes); i++)
			*vec_push(&state->due) = json_integer_value(json_array_get(indexes, i));
		json_object_del(state->by_origin, origin);
	}
}

void span_tally_known(const struct span *span, const struct span_record *entry)
{
	struct known_state *state = &span->scope->known;

	/* What a hurried look found may have been released a moment later. */
	if (span->reach == REACH_CHILD || !entry->leaks || !entry->leaks->shares.count ||
	    span->hurried)
		return;
	state->tally = state->tally ?: json_object();
	add_shares(state->tally, state->tally, span->proc.serial, entry->leaks);

	bool has_moved = entry->verdict == VERDICT_OK && leaks_have_moved(entry->leaks);

	if (has_moved)
		*vec_push(&state->moved) = (struct moved_span){ job_span_count(span->scope->job),
								span->proc.serial, span->owner };
	index_origins(state, span->proc.serial, entry->leaks, has_moved);
}

/* A span that took the place of a listed caller has a new leak if that caller has leaked since. */
void scope_judge_moved(struct span_scope *scope)
{
	struct known_state *state = &scope->known;

	vec_foreach(index, &state->due) {
		struct span_record *record =
			job_span_at(scope->job, state->moved.items[*index].index);
		struct leaks *leaks = record->leaks;

		if (record->verdict != VERDICT_OK)
			continue;
		*vec_push(&state->leaked) = *index;
		record->leaks = leaks_with_moved_as_new(leaks);
		record->verdict = VERDICT_LEAK;
		text_free(record->note);
		record->note = text_copy("this passed as a known leak with another caller, until "
					 "the listed caller leaked too");
		job_span_leaked(scope->job, leaks_findings(record->leaks));
		leaks_put(leaks);
	}
	vec_free(&state->due);
}

/* The parts of a reply that a worker renders. */
struct tally_answer {
	struct wire_line reply;
	struct known *known;
	VEC(struct span_record) leaked; /* the first few, with only names and leaks */
	size_t leaked_count;
};

static void render_tally(void *context)
{
	struct tally_answer *answer = context;
	json_auto_t *file = answer->known ? known_json(answer->known) : nullptr;
	auto_free char *text = nullptr;
	FILE *out = open_text(&text);

	vec_foreach(record, &answer->leaked) {
		auto_free char *problem = span_describe(record);

		fputs(problem, out);
		span_record_free(record);
	}
	if (answer->leaked_count > answer->leaked.count)
		fprintf(out, "bursar: and %zu more, which the report lists\n",
			answer->leaked_count - answer->leaked.count);
	view_unseen(out, file);
	fclose(out);
	wire_add_integer(&answer->reply, "unseen",
			 (int64_t)json_array_size(json_object_get(file, "unseen")));
	wire_add_integer(&answer->reply, "leaked", (int64_t)answer->leaked_count);
	if (*text)
		wire_add(&answer->reply, "text", text);
	vec_free(&answer->leaked);
	known_put(answer->known);
}

static void on_tally_rendered(void *context, struct client *client)
{
	auto_free struct tally_answer *answer = context;

	if (client)
		client_reply_and_free(client, &answer->reply);
	wire_free(&answer->reply);
}

int verb_tally(void *context, struct client *client, const struct wire_message *request)
{
	const char *id = wire_get(request, "known");
	struct known *known = nullptr;
	struct caller caller;
	int error = caller_find(context, client, &caller)
			    ?: id ? known_by_id(caller.scope, id, &known)
				  : 0;

	if (error)
		return error;

	struct span_scope *scope = caller.scope;
	struct tally_answer *answer = must(malloc(sizeof(*answer)));

	*answer = (struct tally_answer){
		.reply = wire_start("ok"),
		.known = known_hold(known ?: job_setup_of(scope->job)->options->known),
	};
	scope_judge_moved(scope);
	vec_foreach(index, &scope->known.leaked) {
		const struct moved_span *moved = &scope->known.moved.items[*index];
		const struct span_record *record = job_span_at(scope->job, moved->index);

		if (may_see(caller.owner, moved->owner) &&
		    ++answer->leaked_count <= DESCRIBED_SPANS_MAX)
			*vec_push(&answer->leaked) =
				(struct span_record){ .name = text_copy(record->name),
						      .note = text_copy(record->note),
						      .command_exit = -1,
						      .verdict = VERDICT_LEAK,
						      .leaks = leaks_hold(record->leaks) };
	}
	client_wait(client, scope->core, scope->job,
		    (struct wait_setup){ WORK_REPORT, caller.owner, render_tally, on_tally_rendered,
					 answer });
	return 0;
}

void known_state_free(struct known_state *state)
{
	vec_foreach(file, &state->files)
		known_put(*file);
	vec_free(&state->files);
	vec_free(&state->moved);
	vec_free(&state->due);
	vec_free(&state->leaked);
	json_decref(state->by_origin);
	json_decref(state->tally);
}

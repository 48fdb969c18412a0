/* What a report or a span has to say, in words that every view shares and only lays out. */
#pragma once

#include <jansson.h>

#include "base/memory.h"

enum topic {
	TOPIC_TEST, /* the one that was running */
	TOPIC_BUDGET,
	TOPIC_DEATH,
	TOPIC_HANG,
	TOPIC_LEAK,
	TOPIC_UNMEASURED,
	TOPIC_STARVATION,
	TOPIC_NOTE,
};

struct finding {
	enum topic topic;
	char *title;
	VEC(char *) details;
	const json_t *stack; /* borrowed from the report; may be nullptr */
	size_t frames;	     /* the most to show of it */
	json_t *row;	     /* of a lazy list: keeps the stack alive */
};

struct findings {
	VEC(struct finding) list;
	size_t most; /* groups of one topic that are told; the rest are summed up */
};

/* How many groups a view tells: one that is read from the top, and one that is searched. */
#define FINDINGS_BRIEF 20
#define FINDINGS_FULL 200
/* A brief view tells of this many spans, and this many groups in each. */
#define FAILED_SPANS_BRIEF 10
#define FINDINGS_IN_SPAN 5

/* In the order of the topics. Spans inside `subject` are left to the caller. */
struct findings findings_of(const json_t *subject, size_t most);
void findings_free(struct findings *findings);

#define auto_findings __attribute__((cleanup(findings_free)))

static inline bool finding_is_problem(const struct finding *finding)
{
	return finding->topic <= TOPIC_UNMEASURED;
}

/* Topics after this one are remarks. Starvation is a cause only of running out of time. */
enum topic last_cause(const json_t *report);

/* As plain text: the details and the stack, and the title before them. */
void finding_put_body(FILE *out, const struct finding *finding, int indent);
void finding_put(FILE *out, const struct finding *finding, int indent);

/* For the files that write findings. These own the strings that they are given. */
struct finding *findings_add(struct findings *findings, enum topic topic, char *title);
void finding_add_detail(struct finding *finding, char *detail);
/* Adds them only under the topic that suits the verdict: TOPIC_DEATH or TOPIC_NOTE. */
void find_deaths(struct findings *findings, const json_t *subject, enum topic topic);
void find_chain(struct findings *findings, const json_t *hang);
void find_running_tests(struct findings *findings, const json_t *report);
void find_hang(struct findings *findings, const json_t *subject);
/* What was read from the runtime of that process, or nullptr. */
const json_t *runtime_threads(const json_t *hang, double pid);
void find_leaks(struct findings *findings, const json_t *leaks);
void find_soak(struct findings *findings, const json_t *report);
/* Follows the finding that the scenario's memory grows. */
void find_heap(struct findings *findings, const json_t *scenario);
void find_starvation(struct findings *findings, const json_t *subject);
void find_shortages(struct findings *findings, const json_t *subject);
void find_oom_kills(struct findings *findings, const json_t *subject, enum topic topic);

/* The one judge: from what was found to a verdict and an exit status. */
#pragma once

enum verdict {
	VERDICT_OK,
	VERDICT_FAILED,
	VERDICT_OVER_BUDGET,
	VERDICT_LEAK,
	VERDICT_INCOMPLETE,
	VERDICT_COUNT,
};

/* "ok", "failed", ... as in reports. */
const char *verdict_name(enum verdict verdict);

/* Findings are a set of these bits. The first that is present decides. */
enum finding_kind {
	FOUND_UNMEASURED = 1 << 0,  /* a check or a kill lacked something that it depends on */
	FOUND_OVER_BUDGET = 1 << 1, /* and the budget was enforced */
	FOUND_FAILURE = 1 << 2,	    /* the work itself failed */
	FOUND_LEAK = 1 << 3,
	FOUND_UNCHECKED = 1 << 4, /* a part, such as one span, could not be checked */
	FOUND_BREACH = 1 << 5,	  /* of a budget that only reports */
	FOUND_WARNING = 1 << 6,	  /* a leak under --on-leak warn */
	FOUND_GAP = 1 << 7,	  /* something is unmeasured that nothing depends on */
};

struct judgement {
	enum verdict verdict;
	int exit_status;
};

/* A positive `status`, the command's own, is a FOUND_FAILURE and becomes its exit status. */
struct judgement judge_findings(unsigned findings, int status);

/* `finding` if `found`, else 0. */
static inline unsigned found_if(bool found, enum finding_kind finding)
{
	return found ? finding : 0;
}

/* Among the sentences of a report on what was not measured. */
#define SPANS_UNJUDGED "some spans could not be judged"

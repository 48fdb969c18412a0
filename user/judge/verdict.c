#include "judge/verdict.h"

#include "base/error.h"

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = { "ok", "failed", "over_budget", "leak", "incomplete" };

	return names[verdict];
}

struct judgement judge_findings(unsigned findings, int status)
{
	findings |= found_if(status > 0, FOUND_FAILURE);
	switch (findings & -findings) {
	case FOUND_UNMEASURED:
	case FOUND_UNCHECKED:
		return (struct judgement){ VERDICT_INCOMPLETE, EXIT_OWN_ERROR };
	case FOUND_OVER_BUDGET:
		return (struct judgement){ VERDICT_OVER_BUDGET, EXIT_OVER_BUDGET };
	case FOUND_FAILURE:
		return (struct judgement){ VERDICT_FAILED,
					   status > 0 ? status : EXIT_CHECK_FAILED };
	case FOUND_LEAK:
		return (struct judgement){ VERDICT_LEAK, EXIT_CHECK_FAILED };
	case FOUND_BREACH:
		return (struct judgement){ VERDICT_OVER_BUDGET, 0 };
	case FOUND_WARNING:
		return (struct judgement){ VERDICT_LEAK, 0 };
	case FOUND_GAP:
		return (struct judgement){ VERDICT_INCOMPLETE, 0 };
	default:
		return (struct judgement){ VERDICT_OK, 0 };
	}
}

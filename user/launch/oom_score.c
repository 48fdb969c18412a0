#include "launch/oom_score.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

int oom_score_open(void)
{
	return open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
}

void oom_score_set(int score, const char *value)
{
	(void)!write(score, value, strlen(value));
}

void oom_score_set_own(const char *value)
{
	auto_close int score = oom_score_open();

	oom_score_set(score, value);
}

/* Keeps the OOM killer off bursar, which has to report the kill. */
#pragma once

/*
 * Spared even where the kernel kills a whole cgroup. But once nobody else is left to kill, as in a
 * cgroup that is full of tmpfs files, such a process waits for memory for ever.
 */
#define OOM_EXEMPT "-1000"
#define OOM_LAST "-999"

/* This process's score, which a child can then set too. May be -1. */
int oom_score_open(void);
/* Lowering a score needs CAP_SYS_RESOURCE, and without that nothing changes. */
void oom_score_set(int score, const char *value);
void oom_score_set_own(const char *value);

/* GitHub Actions' annotations and step summary. Nobody asked for them, so none fails a job. */
#pragma once

#include <jansson.h>

struct github;

/* nullptr anywhere else. */
struct github *github_open(void);
void github_write(struct github *github, const json_t *report);
void github_free(struct github *github);

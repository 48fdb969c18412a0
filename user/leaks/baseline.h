/* The baseline file, which docs/leaks.md describes. */
#pragma once

#include "config/options.h"
#include "leaks/snapshot.h"

#define BASELINE_SCHEMA 1

/* `resident` holds the values of --resident. */
int baseline_take(pid_t pid, const struct strings *resident, json_t **baseline);

/* Fails unless the document is a whole baseline that this version reads. `path` is for messages. */
int baseline_validate(const json_t *baseline, const char *path);

/* Opens the very process of a valid baseline, and fails for any other that has its PID now. */
int baseline_process(const json_t *baseline, struct process *process);

/* The baseline file, which docs/leaks.md describes. */
#pragma once

#include "config/options.h"
#include "leaks/resident.h"
#include "leaks/snapshot.h"

#define BASELINE_SCHEMA 1

/* `resident` holds the values of --resident. */
int baseline_take(pid_t pid, const struct strings *resident, json_t **baseline);

/* Its strings belong to the document that it was read from. */
struct baseline {
	pid_t pid;
	uint64_t start_ticks;
	const char *boot_id, *pid_namespace;
	VEC(struct entry_id) ids[RESOURCE_KINDS]; /* by text; mappings have their own */
	struct mapping_baseline mappings;
	struct resident_gates gates;
	struct tallies tallies;
	bool has_tallies; /* a file of 0.1.0 has none */
};

/* Fails unless the document is a whole baseline that this version reads. `path` is for messages. */
int baseline_read(struct baseline *baseline, const json_t *document, const char *path);
void baseline_free(struct baseline *baseline);

/* Opens the very process of the baseline, and fails for any other that has its PID now. */
int baseline_process(const struct baseline *baseline, struct process *process);

bool baseline_has(const struct baseline *baseline, const struct proc_entry *entry);

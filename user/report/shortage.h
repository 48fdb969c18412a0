/* The report's `memory_shortage`, `disk_wait` and `oom_kills`. */
#pragma once

#include "judge/shortage.h"
#include "report/report.h"

struct memory_user {
	struct task_name name;
	const char *cgroup;
	uint64_t rss_bytes;
	bool outside;
};

/* A limit on memory, and who held the memory under it at one moment. */
struct memory_scene {
	bool known;
	const char *cgroup;  /* nullptr for the machine */
	const char *setting; /* static: the cgroup's file that sets it */
	uint64_t limit_bytes;
	uint64_t resident_bytes;	 /* of all processes under it; 0 if unknown */
	VEC(struct memory_user) holders; /* largest first */
};

struct oom_kill {
	struct memory_user victim;
	uint64_t at_ns;
	const char *span;
	struct memory_scene scene;
};

struct disk_culprit {
	struct task_name name;
	const char *cgroup;
	uint64_t bytes, requests;
	unsigned percent;
};

struct disk_wait {
	enum disk_cause cause;
	uint64_t ns, sleeps, own_bytes;
	const char *device, *quota;
	const char *setting; /* static: the file that sets the quota */
	VEC(struct disk_culprit) neighbours;
};

struct shortages {
	uint64_t memory_ns; /* 0 unless it was short of memory */
	uint64_t reclaim_ns, swap_in_ns, reread_ns;
	struct memory_scene memory;
	struct disk_wait disk;
	VEC(struct oom_kill) oom_kills;
};

/* Adds the three keys to a report or a span. `shortages` may be nullptr. */
void shortages_put_json(json_t *json, const struct shortages *shortages);

void memory_scene_free(struct memory_scene *scene);
void disk_wait_free(struct disk_wait *wait);
void shortages_free(struct shortages *shortages);

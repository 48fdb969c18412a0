/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What can be limited and what can leak: the words that options, the kernel and reports share. */
#pragma once

enum budget {
	BUDGET_NONE,
	BUDGET_CPU,
	BUDGET_BLOCKED,
	BUDGET_STALL,
	BUDGET_WALL,
	BUDGET_DEADLINE,
	BUDGET_FDS,
	BUDGET_THREADS,
	BUDGET_PROCS,
	BUDGET_RSS,
	BUDGET_WRITE,
	BUDGET_COUNT,
};

enum leak_kind {
	LEAK_FDS = 1 << 0,
	LEAK_THREADS = 1 << 1,
	LEAK_PROCS = 1 << 2,
	LEAK_MAPS = 1 << 3,
	LEAK_SHM = 1 << 4,
	/* What a process holds, and /proc shows. */
	LEAK_HELD = LEAK_FDS | LEAK_THREADS | LEAK_PROCS | LEAK_MAPS,
	LEAK_ALL = LEAK_HELD | LEAK_SHM,
};

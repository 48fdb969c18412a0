/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "books.h"

/*
 * Holds the current thread to one kind of budget in each of its accounts, and takes the evidence of
 * a breach. `budget` is BUDGET_CPU for all that is judged on a tick, or that of a level which has
 * just passed its limit, less `discount`.
 */
int judge(struct thread *thread, enum budget budget, __u32 discount, __u64 now);

static __always_inline void judge_level(struct thread *thread, enum budget budget, __u32 discount,
					__u64 now)
{
	if (has(FEATURE_LEVEL_LIMITS))
		judge(thread, budget, discount, now);
}

/* Signals the current thread if a verdict on one of its accounts says so. */
int signal_if_over(struct thread *thread, __u64 now);

/* While an account is this close to its CPU limit, for each CPU, ticks are too coarse. */
#define ALERT_NS (12 * MILLISECOND)

static __always_inline void stay_alert(__u64 now)
{
	if (shared.alert_until < now + ALERT_NS / 2)
		shared.alert_until = now + ALERT_NS;
}

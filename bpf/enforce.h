/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "books.h"

/*
 * Holds the current thread to the budgets of its accounts, and signals it if one says so. `budget`
 * is BUDGET_CPU for the limits on time, or that of a level which has just passed its limit, less
 * `discount`; with BUDGET_NONE only a verdict that already stands is carried out.
 */
int enforce(struct thread *thread, enum budget budget, __u32 discount, __u64 now);

/* While an account is this close to its CPU limit, for each CPU, ticks are too coarse. */
#define ALERT_NS (12 * MILLISECOND)

static __always_inline void stay_alert(__u64 now)
{
	if (shared.alert_until < now + ALERT_NS / 2)
		shared.alert_until = now + ALERT_NS;
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "scratch.h"

/* Finds the mapping or the gap that holds `address`. Returns whether it could tell. */
int region_find(struct region *region, __u64 mm, __u64 address);

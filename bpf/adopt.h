/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "books.h"

/* Has `account` follow the cgroup that the current task has open at that fd; 0 ends it. */
int cgroup_follow(__u32 directory_fd, __u32 account);

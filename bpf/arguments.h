/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "books.h"

/* Sends the arguments with which the current process has just called exec. */
int send_arguments(struct proc *proc);

#pragma once

#include <bursar.h>

#include "../workload.h"

void must(int error);
void show(const char *name, const struct bursar_result *result);
void end(const char *name, struct bursar_span *span);
void *park(void *unused);

void watch_cpu(void);
void watch_memory(void);
void watch_sleep(void);
void watch_and_pass(void);
void within(void);
void guard(void);

#pragma once

#include "judge/leaks.h"

/* A report's `leaks`; null for NULL. The stacks must be named. */
json_t *leaks_json(const struct leaks *leaks);
json_t *resource_json(const struct resource *resource);
json_t *stack_json(const struct stack *stack);

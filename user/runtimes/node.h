#pragma once

#include "runtimes/target.h"

bool read_node(struct target *target);

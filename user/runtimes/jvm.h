/* The Java threads of a HotSpot JVM: their frames, what each waits for, and deadlocks. */
#pragma once

#include "runtimes/target.h"

runtime_reader_fn read_jvm;

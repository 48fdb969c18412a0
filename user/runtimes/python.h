/* The threads of CPython, with their names. */
#pragma once

#include "runtimes/target.h"

runtime_reader_fn read_python;

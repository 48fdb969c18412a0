#pragma once

#include "runtimes/target.h"

runtime_reader_fn read_go;

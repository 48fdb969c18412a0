/* bursar's side of protocol.h. It waits for the helper, so it is for a worker. */
#pragma once

#include "symbols/runtime_dump.h"
#include "runtimes/protocol.h"
#include "symbols/helper.h"

struct helper dump_helper(uint64_t timeout_ns);

/*
 * `request` needs its PID and threads. Returns false unless the process runs on a known runtime;
 * if that could not be read, the dump has only a note that says so.
 */
bool runtime_dump_take(struct helper *helper, struct dump_request *request,
		       struct runtime_dump *dump);

/* Where a Go program keeps its goroutines. It is found without symbols, and without a version. */
#pragma once

#include "runtimes/target.h"

struct go_runtime {
	uint64_t goroutines, count; /* runtime.allgs */
	uint64_t wait_reasons;	    /* runtime.waitReasonStrings, or 0 */
	struct {
		uint64_t m, sched, syscallsp, syscallpc, atomicstatus, goid, waitreason, gopc,
			startpc;
	} g;
	uint64_t m_procid, m_gsignal;
};

bool go_runtime_find(const struct target *target, struct go_runtime *go);

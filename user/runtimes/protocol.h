/*
 * bursar sends a request with the fd of the process's memory, and then an fd for each module. The
 * helper answers each message, and those from the last module on with a part of the dump. That is a
 * series of records, each a letter and then fields of one line each. A part with a NUL is the last.
 */
#pragma once

#include <stdint.h>

#define DUMP_HELPER_NAME "bursar-runtimes"
#define DUMP_PART_BYTES (64 * 1024)
#define DUMP_BYTES_MAX (4 << 20)
#define DUMP_THREADS 256
#define DUMP_MODULES 4

enum record {
	RECORD_RUNTIME = 'R', /* name */
	RECORD_THREAD = 'T',  /* tid, count, role, name, doing */
	RECORD_FRAME = 'F',   /* line, function, file */
	RECORD_NOTE = 'N',    /* sentence */
	RECORD_FD_NOTE = 'D', /* fd, a sentence that bursar ends with what the fd leads to */
};

struct target_thread {
	uint32_t tid, inner_tid; /* in bursar's PID namespace, and in its own */
	bool moving;	 /* it was not stopped, so its registers and stack are not to be trusted */
	int64_t syscall; /* negative if it was running its own code */
	uint64_t args[4], ip, sp, bp;
};

struct dump_request {
	uint32_t pid, thread_count, module_count;
	struct target_thread threads[DUMP_THREADS];
	uint64_t starts[DUMP_MODULES]; /* where each is mapped; the first is the executable */
};

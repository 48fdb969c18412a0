#include "core/machine_time.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

struct machine_time machine_time_read(void)
{
	enum {
		USER,
		NICE,
		SYSTEM,
		IDLE,
		IOWAIT,
		IRQ,
		SOFTIRQ,
		STEAL
	};
	auto_close int fd = open("/proc/stat", O_RDONLY | O_CLOEXEC);
	char line[256] = "", *rest = line + strlen("cpu");
	int64_t at[STEAL + 1], tick = (int64_t)SECOND / sysconf(_SC_CLK_TCK);

	if (fd < 0 || read(fd, line, sizeof(line) - 1) <= 0)
		return (struct machine_time){};
	for (int column = 0; column <= STEAL; column++)
		at[column] = strtoll(rest, &rest, 10);
	return (struct machine_time){
		.known = true,
		.busy = (at[USER] + at[NICE] + at[SYSTEM] + at[IRQ] + at[SOFTIRQ] + at[STEAL]) *
			tick,
		.interrupts = (at[IRQ] + at[SOFTIRQ]) * tick,
		.steal = at[STEAL] * tick,
	};
}

/* Keeps an empty program on sys_exit until its input ends: the least that such a hook can cost. */
#include <bpf/bpf.h>

#include "../workloads/workload.h"

#define CALLS 100

int main(void)
{
	static const struct bpf_insn nothing[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	int program = TRY(bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "floor", "Dual BSD/GPL",
					nothing, COUNT(nothing), NULL));
	int counting = TRY(bpf_enable_stats(BPF_STATS_RUN_TIME));
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	TRY(bpf_raw_tracepoint_open("sys_exit", program));
	for (int i = 0; i < CALLS; i++)
		getppid();
	close(counting);
	TRY(bpf_obj_get_info_by_fd(program, &info, &size));
	if (info.run_cnt < CALLS)
		errx(WORKLOAD_BROKEN, "the program ran %llu times", info.run_cnt);
	dprintf(STDOUT_FILENO, "ready\n");
	while (getchar() != EOF)
		;
	return 0;
}

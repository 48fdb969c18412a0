/* Where the fentry programs do not load, the object is opened a second time. */
#include "bpf/types.h"
#include "kernel/programs.h"
#include "testing.h"

#include "bursar.skel.h"

static void the_object_can_be_opened_again(void **state)
{
	(void)state;
	for (int round = 0; round < 3; round++) {
		LIBBPF_OPTS(bpf_object_open_opts, options);
		struct programs *programs = programs_new(&options);
		struct bursar_bpf *bpf = bursar_bpf__open_opts(&options);

		assert_non_null(bpf);
		/* As our handler has it; libbpf's own would say BPF_PROG_TYPE_TRACING. */
		assert_int_equal(bpf_program__type(bpf->progs.task_created),
				 BPF_PROG_TYPE_RAW_TRACEPOINT);
		programs_free(programs);
		bursar_bpf__destroy(bpf);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_object_can_be_opened_again) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* many_spans N: that many clean spans, each with a name of its own. Needs a run. */
#include <bursar.h>

#include "../workloads/workload.h"

int main(int argc, char **argv)
{
	for (long i = 0; argc > 1 && i < strtol(argv[1], NULL, 10); i++) {
		struct bursar_result result = BURSAR_INIT(result);
		struct bursar_span *span;
		char name[80];

		snprintf(name, sizeof(name), "tests/test_module_%ld.py::test_case[%ld]", i / 100,
			 i);
		if (bursar_span_begin(name, NULL, &span) || bursar_span_end(span, &result))
			errx(1, "%s", bursar_error());
	}
	return 0;
}

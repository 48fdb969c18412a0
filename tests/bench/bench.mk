# `make bench` measures every row of docs/performance.md, and `make bench ROWS='start open'` some.
# It needs root and an idle machine, and is no part of `make test`.
BENCH_PROGRAMS := $(addprefix $(BUILD)/bench/,floor loads)
BENCH_NEEDS := $(BUILD)/bursar $(BENCH_PROGRAMS) $(BUILD)/bench/span_cost $(BUILD)/bench/many_spans \
	$(addprefix $(BUILD)/workloads/,act forks heap_leaks hoard scribe soaked)

.PHONY: bench bench-deps

$(BUILD)/bench/floor: WORKLOAD_LIBS = -lbpf
$(BENCH_PROGRAMS): $(BUILD)/bench/%: tests/bench/%.c tests/workloads/workload.h
	$(build_workload)

bench-deps:
	$(Q)tests/scripts/install-deps tests/deps/*.txt tests/bench/deps.txt

bench:
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) $(BENCH_NEEDS)
	$(Q)BUILD=$(abspath $(BUILD)) /usr/bin/python3 -B tests/bench/bench.py $(ROWS)

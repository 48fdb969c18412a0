# Programs that the tests of spans and soak run, built against libbursar as a user's would be.
LIBRARY_USERS := $(addprefix $(BUILD)/,workloads/soaked workloads/spanner workloads/span_random \
	workloads/shm_user bench/span_cost bench/many_spans)
WITH_LIBRARY := -Iuser/lib $(BUILD)/lib/libbursar.a

$(LIBRARY_USERS): $(BUILD)/lib/libbursar.a user/lib/bursar.h
$(LIBRARY_USERS): WORKLOAD_LIBS = $(WITH_LIBRARY)
$(BUILD)/workloads/spanner: $(wildcard tests/workloads/spanner/*)
$(BUILD)/workloads/spanner: WORKLOAD_LIBS := tests/workloads/spanner/bounds.c $(WITH_LIBRARY)
E2E_NEEDS += lib

$(BUILD)/bench/span_cost $(BUILD)/bench/many_spans: $(BUILD)/bench/%: tests/bench/%.c
	$(build_workload)

.PHONY: bench-spans bench-census
# The run fails for the leaks that the benchmark makes on purpose, and for nothing else.
bench-spans: $(BUILD)/bursar $(BUILD)/bench/span_cost
	$(Q)$< run --quiet -- $(BUILD)/bench/span_cost; test $$? = 123

bench-census: $(BUILD)/bursar $(BUILD)/workloads/act
	$(Q)BUILD=$(BUILD) tests/bench/census-hogs

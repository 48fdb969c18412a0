# Programs that the tests of spans and soak run, built against libbursar as a user's would be.
LIBRARY_USERS := $(BUILD)/workloads/soaked $(BUILD)/workloads/spanner $(BUILD)/bench/span_cost

$(LIBRARY_USERS): $(BUILD)/lib/libbursar.a user/lib/bursar.h
$(LIBRARY_USERS): WORKLOAD_LIBS = -Iuser/lib $(BUILD)/lib/libbursar.a
E2E_NEEDS += lib

$(BUILD)/bench/span_cost: tests/bench/span_cost.c
	$(build_workload)

.PHONY: bench-spans fuzz-protocol
bench-spans: $(BUILD)/bursar $(BUILD)/bench/span_cost
	$(Q)$< run --quiet -- $(BUILD)/bench/span_cost

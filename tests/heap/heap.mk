# `make test-heap` holds the second pass of `soak` against heaptrack, on ten seeded leaks. It needs
# the packages of `make bench-deps`. tests/e2e/heap.bats is the short form.
HEAP_WORKLOADS := $(addprefix $(BUILD)/workloads/,heap_leaks_jemalloc sessions sessions_jemalloc)
E2E_NEEDS += $(HEAP_WORKLOADS)

$(BUILD)/workloads/%_jemalloc: WORKLOAD_LIBS = -Wl,--no-as-needed -l:libjemalloc.so.2
$(BUILD)/workloads/heap_leaks_jemalloc: tests/workloads/heap_leaks.c tests/workloads/workload.h
	$(build_workload)

$(BUILD)/workloads/sessions $(BUILD)/workloads/sessions_jemalloc: tests/workloads/heap/sessions.cc
	$(call say,CXX,$@)
	@mkdir -p $(@D)
	$(Q)$(CXX) -std=gnu++23 -O2 -g $(WARNINGS) -o $@ $< $(WORKLOAD_LIBS)

$(BUILD)/workloads/redis_module.so: WORKLOAD_LIBS = -shared -fPIC
$(BUILD)/workloads/redis_module.so: tests/workloads/heap/redis_module.c
	$(build_workload)

$(BUILD)/workloads/orders: tests/workloads/heap/orders.rs
	$(call say,RUSTC,$@)
	@mkdir -p $(@D)
	$(Q)rustc --edition 2021 -O -g -o $@ $<

.PHONY: test-heap
test-heap: $(BUILD)/bursar $(HEAP_WORKLOADS) \
	$(addprefix $(BUILD)/workloads/,heap_leaks orders redis_module.so)
	$(Q)$(E2E_ENV) bats --tap --timing $(if $(F),--filter '$(F)') tests/heap/seeded.bats

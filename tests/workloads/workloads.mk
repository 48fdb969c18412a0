# Workloads that are not built the usual way.
WORKLOADS += $(addprefix $(BUILD)/workloads/,act_asan act_coverage leaky_cxx leaky_go)

$(BUILD)/workloads/fd_ways: WORKLOAD_LIBS = -static -luring
$(BUILD)/workloads/fd_random: WORKLOAD_LIBS = -static
$(BUILD)/workloads/act_asan: WORKLOAD_LIBS = -fsanitize=address
$(BUILD)/workloads/act_coverage: WORKLOAD_LIBS = --coverage

$(BUILD)/workloads/act_%: tests/workloads/act.c tests/workloads/workload.h
	$(build_workload)

$(BUILD)/workloads/leaky_cxx: tests/workloads/leaky_cxx.cc
	$(call say,CXX,$<)
	@mkdir -p $(@D)
	$(Q)$(CXX) -std=gnu++23 -O2 -g $(WARNINGS) -o $@ $<

$(BUILD)/workloads/leaky_go: tests/workloads/leaky_go.go
	$(call say,GO,$<)
	$(Q)GOCACHE=$(abspath $(BUILD))/go-cache go build -ldflags='-s -w' -o $@ $<

WORKLOADS += $(BUILD)/workloads/no_memory.so

$(BUILD)/workloads/no_memory.so: WORKLOAD_LIBS = -shared -fPIC
$(BUILD)/workloads/no_memory.so: tests/workloads/preload/no_memory.c
	$(build_workload)

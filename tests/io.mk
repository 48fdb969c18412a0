$(BUILD)/workloads/scribe: $(BUILD)/lib/libbursar.a user/lib/bursar.h
$(BUILD)/workloads/scribe: WORKLOAD_LIBS = $(WITH_LIBRARY) -luring

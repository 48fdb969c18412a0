# Programs that the tests of spans and soak run, built against libbursar as a user's would be.
LIBRARY_USERS := $(BUILD)/workloads/soaked $(BUILD)/workloads/spanner

$(LIBRARY_USERS): $(BUILD)/lib/libbursar.a user/lib/bursar.h
$(LIBRARY_USERS): WORKLOAD_LIBS = -Iuser/lib $(BUILD)/lib/libbursar.a

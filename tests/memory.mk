# The error of the kernel's RSS counters grows with the square of the number of CPUs.
GUESTS += 6.12-syscall-64cpus
TAGS_6.12-syscall-64cpus := vm-cpus

$(BUILD)/workloads/drift: $(BUILD)/lib/libbursar.a user/lib/bursar.h
$(BUILD)/workloads/drift: WORKLOAD_LIBS = $(WITH_LIBRARY)

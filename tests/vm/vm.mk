# The end-to-end tests that are tagged `vm` or `vm-fds`, in guests. T and F pick tests as for
# test-e2e; `make test-vm GUESTS=6.1-syscall` picks guests.
GUESTS := 6.1-fentry-preempt 6.12-syscall 6.1-syscall 6.12-fentry
TEST_TARGETS += test-vm

# Tests that have nothing to do with fds need not run twice on the same kernel.
tags = --filter-tags vm-fds $(if $(filter 6.1-syscall 6.12-fentry,$(1)),,--filter-tags vm)
part = $(word $(1),$(subst -, ,$(2)))

.PHONY: test-vm

test-vm: $(BUILD)/bursar workloads $$(VM_FILES)
	$(Q)tests/scripts/record $(RESULTS)/$@.tap \
		$(MAKE) $(SUBMAKE_FLAGS) --keep-going --output-sync $(GUESTS:%=guest/%)

guest/%:
	$(Q)$(E2E_ENV) tests/vm/label $* tests/vm/run --timeout 900 --kernel $(call part,1,$*) \
		$(if $(call part,3,$*),--append preempt=full) \
		$(VM_FILES:%=--file %) $(VM_TOOLS:%=--tool %) -- \
		env BURSAR_FD_SOURCE=$(call part,2,$*) bats --tap --timing $(call tags,$*) \
		$(if $(F),--filter '$(F)') $(E2E_FILES)

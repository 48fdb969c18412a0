# The tagged end-to-end tests, in guests named KERNEL-SOURCE[-preempt]. T and F pick tests as for
# test-e2e; `make test-vm GUESTS=6.1-syscall` picks guests.
GUESTS := 6.1-fentry 6.12-syscall-preempt 6.1-syscall 6.12-fentry 6.1-fentry-preempt \
	7.3-syscall-preempt
TEST_TARGETS += test-vm

# Tests that have nothing to do with fds need not run twice on the same kernel. A preemptible kernel
# skips fentry programs, and from 7.0 the syscall hook too. That costs stacks, so only tests that
# allow for it run there.
TAGS_6.1-syscall := vm-fds
TAGS_6.12-fentry := vm-fds
TAGS_6.1-fentry-preempt := vm-skips
TAGS_7.3-syscall-preempt := vm-skips
tags = $(or $(TAGS_$(1)),vm vm-fds)
part = $(word $(1),$(subst -, ,$(2)))
# bats is slow to read a file under emulation, so it gets only those that have such a test.
tagged = $(shell grep -lE $(foreach tag,$(1),-e '_tags=(.*,)?$(tag)(,|$$)') $(E2E_FILES))

.PHONY: test-vm

test-vm: $(BUILD)/bursar workloads $$(VM_FILES)
	$(Q)tests/scripts/record $(RESULTS)/$@.tap \
		$(MAKE) $(SUBMAKE_FLAGS) --keep-going --output-sync $(GUESTS:%=guest/%)

guest/%:
	$(Q)$(E2E_ENV) tests/vm/label $* \
		tests/vm/run --timeout 1200 --kernel $(call part,1,$*) \
		$(if $(call part,3,$*),--append preempt=full) \
		$(VM_FILES:%=--file %) $(VM_TOOLS:%=--tool %) -- \
		env BURSAR_FD_SOURCE=$(call part,2,$*) bats --tap \
		$(addprefix --filter-tags ,$(call tags,$*)) $(if $(F),--filter '$(F)') \
		$(or $(call tagged,$(call tags,$*)),$(E2E_FILES))

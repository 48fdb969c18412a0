# The tagged end-to-end tests, in guests named KERNEL-SOURCE[-TRAIT...]. T and F pick tests as for
# test-e2e; `make test-vm GUESTS=6.1-syscall` picks guests. Other .mk files may add to GUESTS, and
# set TAGS_name and GUEST_trait.
GUESTS += 6.1-fentry 6.12-syscall-preempt 6.1-syscall 6.12-fentry 6.1-fentry-preempt \
	7.3-syscall-preempt 6.12-syscall-tickless 6.1-syscall-lowres 7.3-syscall-rt
TEST_TARGETS += test-vm

# A trait is a number of CPUs, as in 64cpus, or stands for these options of tests/vm/run.
GUEST_preempt := --append preempt=full
GUEST_tickless := --append nohz_full=1
GUEST_lowres := --append highres=off
GUEST_rt := --flavour rt

# Tests that have nothing to do with fds need not run twice on the same kernel. A preemptible kernel
# skips fentry programs, and from 7.0 the syscall hook too. That costs stacks, so only tests that
# allow for it run there.
TAGS_6.1-syscall := vm-fds
TAGS_6.12-fentry := vm-fds
TAGS_6.1-fentry-preempt := vm-skips
TAGS_7.3-syscall-preempt := vm-skips
TAGS_6.12-syscall-tickless := vm-ticks
TAGS_6.1-syscall-lowres := vm-ticks
TAGS_7.3-syscall-rt := vm-ticks
tags = $(or $(TAGS_$(1)),vm vm-fds)
part = $(word $(1),$(subst -, ,$(2)))
traits = $(wordlist 3,99,$(subst -, ,$(1)))
trait_options = $(or $(patsubst %cpus,--cpus %,$(filter %cpus,$(1))),$(GUEST_$(1)), \
	$(error a guest has no trait "$(1)"))
# bats is slow to read a file under emulation, so it gets only those that have such a test.
tagged = $(shell grep -lE $(foreach tag,$(1),-e '_tags=(.*,)?$(tag)(,|$$)') $(E2E_FILES))

.PHONY: test-vm

test-vm: $(BUILD)/bursar workloads $$(VM_FILES)
	$(Q)tests/scripts/record $(RESULTS)/$@.tap \
		$(MAKE) $(SUBMAKE_FLAGS) --keep-going --output-sync $(GUESTS:%=guest/%)

guest/%:
	$(Q)$(E2E_ENV) tests/vm/label $* \
		tests/vm/run --timeout 2400 --kernel $(call part,1,$*) \
		$(foreach trait,$(call traits,$*),$(call trait_options,$(trait))) \
		$(VM_FILES:%=--file %) $(VM_TOOLS:%=--tool %) -- \
		env BURSAR_FD_SOURCE=$(call part,2,$*) bats --tap \
		$(addprefix --filter-tags ,$(call tags,$*)) $(if $(F),--filter '$(F)') \
		$(or $(call tagged,$(call tags,$*)),$(E2E_FILES))

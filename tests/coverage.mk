# `make coverage` runs the end-to-end tests on an instrumented build, and reports which lines of
# user/ they reached. T and F pick tests as usual. A process that is killed, or that ends by
# _exit() like the guardian and the symbol helper, leaves no counters.
COVERAGE := $(BUILD)/coverage

.SECONDEXPANSION:
.PHONY: coverage coverage-programs

# Tests link the library into plain programs.
$(BUILD)/pic/%.o $(BUILD)/lib/%: override CFLAGS := $(filter-out --coverage,$(CFLAGS))

coverage-programs: $(BUILD)/bursar workloads $$(E2E_NEEDS)

# Each process merges its counters into files beside the objects. Many of them are not root, so
# those files are made beforehand, empty and writable by all.
coverage: INSTRUMENTED = $(SUBMAKE_FLAGS) BUILD=$(COVERAGE) \
	CFLAGS='-O0 -g --coverage -fprofile-update=atomic'
coverage:
	$(Q)$(MAKE) $(INSTRUMENTED) coverage-programs
	$(Q)find $(COVERAGE)/user -name '*.gcno' | sed 's/gcno$$/gcda/' | \
		xargs -n 1 install -m 666 /dev/null
	-$(Q)$(MAKE) $(INSTRUMENTED) test-e2e
	$(Q)find $(COVERAGE)/user -name '*.gcda' -empty -delete
	$(Q)gcovr --filter user/ --txt --html-details $(COVERAGE)/index.html $(COVERAGE)/user

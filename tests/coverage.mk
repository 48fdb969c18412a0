# `make coverage` runs the unit and end-to-end tests on an instrumented build, and reports which
# lines of user/ they reached. T and F pick tests as usual.
COVERAGE := $(BUILD)/coverage

.PHONY: coverage

# Each process merges its counters into files beside the objects. Many of them are not root, so
# those files are made beforehand, empty and writable by all.
coverage: INSTRUMENTED = $(SUBMAKE_FLAGS) BUILD=$(COVERAGE) \
	CFLAGS='-O0 -g --coverage -fprofile-update=atomic'
coverage:
	$(Q)$(MAKE) $(INSTRUMENTED) test-programs
	$(Q)find $(COVERAGE) -name '*.gcno' | sed 's/gcno$$/gcda/' | \
		xargs -n 1 install -m 666 /dev/null
	-$(Q)$(MAKE) $(INSTRUMENTED) -j1 --keep-going test-unit test-e2e
	$(Q)find $(COVERAGE) -name '*.gcda' -empty -delete
	$(Q)gcovr --filter user/ --txt --html-details $(COVERAGE)/index.html $(COVERAGE)

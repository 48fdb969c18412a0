# Other .mk files extend these with +=, wherever they are included:
#   UNIT_NEEDS, E2E_NEEDS   files to build before the unit and the end-to-end tests
#   VM_FILES                files to build and to copy into guests; VM_TOOLS, programs from PATH
#   TEST_TARGETS            more targets for `make test`. Each counts as one test, unless it
#                           writes TAP to $(RESULTS)/TARGET.tap
RESULTS := $(BUILD)/results
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
SUBMAKE_FLAGS = --no-print-directory $(PARALLEL)

# Lets a prerequisite written $$(NAME) see additions from files that are included later.
.SECONDEXPANSION:
.PHONY: deps demo stress test test-programs test-unit test-e2e workloads

# Goals named beside `deps` wait for it. `test` and `demo` then start a new make, which finds the
# tools that were missing when this one read the makefiles.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
.NOTPARALLEL:
$(filter-out deps,$(MAKECMDGOALS)): | deps
endif

deps:
	$(Q)tests/scripts/install-deps tests/deps/*.txt

test:
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) test-programs
	$(Q)MAKE='$(MAKE)' tests/scripts/run-suites $(RESULTS) \
		$(TEST_ALSO) test-unit test-e2e $(TEST_TARGETS)

# Workloads: programs with a known truth, built as users build theirs.
WORKLOADS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/workloads/*.c))
WORKLOAD_CFLAGS = -std=gnu23 -O2 -g -pthread -D_GNU_SOURCE $(WARNINGS)

define build_workload
$(call say,CC,$@)
@mkdir -p $(@D)
$(Q)$(CC) $(WORKLOAD_CFLAGS) -o $@ $< $(WORKLOAD_LIBS)
endef

workloads: $$(WORKLOADS)

$(BUILD)/workloads/%: tests/workloads/%.c $(wildcard tests/workloads/*.h)
	$(build_workload)

# Unit tests: `make test-unit T='text rules'` picks tests/unit/text_test.c and rules_test.c.
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_SOURCES := $(if $(T),$(T:%=tests/unit/%_test.c),$(wildcard tests/unit/*_test.c))
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/asan/%)
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/asan/%.o,$(filter-out user/cli/main.c,$(SOURCES)))

$(BUILD)/asan/%.o: %.c
	$(call say,ASAN,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_CFLAGS) $(SANITIZE) -MD -MP -c -o $@ $<

$(filter $(BUILD)/asan/user/kernel/%,$(UNIT_OBJECTS)): | $(SKELETON)

$(BUILD)/asan/bursar.a: $(UNIT_OBJECTS)
	$(Q)rm -f $@ && $(AR) rcsT $@ $^

$(UNIT_TESTS): %: %.o $(BUILD)/asan/bursar.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -pthread -o $@ $(filter %.o,$^) \
		$(BUILD)/asan/bursar.a $(USER_LIBS) -lcmocka

test-unit: $(UNIT_TESTS) $$(UNIT_NEEDS)
	$(Q)tests/scripts/record $(RESULTS)/$@.tap tests/scripts/run-unit $(UNIT_TESTS)

-include $(UNIT_OBJECTS:.o=.d) $(UNIT_TESTS:=.d)

# End-to-end tests: `make test-e2e T='run leaks'` picks files, `F=REGEX` tests by name.
E2E_FILES = $(if $(T),$(T:%=tests/e2e/%.bats),$(wildcard tests/e2e/*.bats))
E2E_ENV = BUILD=$(abspath $(BUILD)) BPFTOOL=$(BPFTOOL)

test-e2e: $(BUILD)/bursar workloads $$(E2E_NEEDS)
	$(Q)$(E2E_ENV) tests/scripts/record $(RESULTS)/$@.tap \
		bats --tap --timing --filter-tags '!vm-only' $(if $(F),--filter '$(F)') $(E2E_FILES)

test-programs: $(BUILD)/bursar workloads $(UNIT_TESTS) $$(UNIT_NEEDS) $$(E2E_NEEDS)

# The test command runs the same file at a small size.
stress:
	$(Q)STRESS=full BATS_TEST_TIMEOUT=1800 $(MAKE) $(SUBMAKE_FLAGS) test-e2e T=stress

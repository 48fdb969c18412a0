# `make test-sanitized` runs end-to-end tests on a bursar built with ASan and UBSan. T and F pick
# tests as usual. Without T it runs the files that exercise user space most for their time.
SANITIZED_TESTS += agent_budgets attach census check compare flags guardian leaks outputs released report \
	report_run soak spans top verbs
SANITIZED := $(BUILD)/asan/bursar $(BUILD)/asan/canary
# Outside the tree, where the tests' other users can write too.
SANITIZER_LOGS := /tmp/bursar-sanitizers-$(firstword $(shell echo $(abspath $(BUILD)) | cksum))
TEST_TARGETS += test-sanitized
TIDY_CPPFLAGS += -DSANITIZER_LOGS='""'

.SECONDEXPANSION:
.PHONY: test-sanitized

$(BUILD)/asan/tests/sanitize/options.o: CPPFLAGS += -DSANITIZER_LOGS='"$(SANITIZER_LOGS)"'
$(BUILD)/asan/bursar: $(SOURCES:%.c=$(BUILD)/asan/%.o)
$(BUILD)/asan/canary: $(BUILD)/asan/tests/sanitize/canary.o

# With gcc's shared runtimes, UBSan ignores log_path.
$(SANITIZED): $(BUILD)/asan/tests/sanitize/options.o
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(SANITIZE) $(if $(findstring clang,$(CC)),,-static-libasan -static-libubsan) \
		$(LDFLAGS) -o $@ $^ -Wl,--as-needed $(USER_LIBS)

test-programs: $(SANITIZED)

test-sanitized: $(SANITIZED) workloads $$(E2E_NEEDS)
	$(Q)$(E2E_ENV) BURSAR=$(abspath $<) tests/scripts/record $(RESULTS)/$@.tap \
		tests/sanitize/run $(SANITIZER_LOGS) $(if $(F),--filter '$(F)') \
		$(patsubst %,tests/e2e/%.bats,$(or $(T),$(SANITIZED_TESTS)))

-include $(BUILD)/asan/user/cli/main.d

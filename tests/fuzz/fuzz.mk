# `make fuzz` runs each target for FUZZ_SECONDS, `make fuzz-rules` one of them; what they learn stays
# in build/fuzz. `make test` runs each from its seeds, for a fixed number of inputs.
FUZZ_SECONDS ?= 30
FUZZ_OUT := $(BUILD)/fuzz
FUZZERS := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_OBJECTS := $(patsubst %.c,$(FUZZ_OUT)/%.o,$(wildcard user/base/*.c user/config/*.c) \
	$(filter-out %/json.c,$(wildcard user/judge/*.c)) user/symbols/stack.c user/symbols/owner.c \
	user/judge/gauges.c user/symbols/gopclntab.c)
TEST_TARGETS += test-fuzz

.PHONY: fuzz test-fuzz $(FUZZERS:%=fuzz-%) $(FUZZERS:%=test-fuzz-%)

$(FUZZ_OUT)/%.o: %.c
	$(call say,FUZZ,$<)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(USER_CFLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -MD -MP -c -o $@ $<

$(FUZZERS:%=$(FUZZ_OUT)/%): $(FUZZ_OUT)/%: $(FUZZ_OUT)/tests/fuzz/%_fuzz.o $(FUZZ_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CLANG) $(SANITIZE) -fsanitize=fuzzer -o $@ $^ -Wl,--as-needed $(USER_LIBS)

# $(call run_fuzzer,CORPUS,OPTIONS)
run_fuzzer = mkdir -p $(1) && $< $(2) -use_value_profile=1 -timeout=30 -artifact_prefix=$<- \
	$(1) $(wildcard tests/fuzz/seeds/$*) 2>$<.log && echo "$*: $$(tail -n 1 $<.log)" || \
	{ tail -n 60 $<.log; exit 1; }

fuzz: $(FUZZERS:%=fuzz-%)

$(FUZZERS:%=fuzz-%): fuzz-%: $(FUZZ_OUT)/%
	$(Q)$(call run_fuzzer,$<.corpus,-max_total_time=$(FUZZ_SECONDS))

test-fuzz:
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) $(FUZZERS:%=test-fuzz-%)

$(FUZZERS:%=test-fuzz-%): test-fuzz-%: $(FUZZ_OUT)/%
	$(Q)rm -rf $<.fresh && $(call run_fuzzer,$<.fresh,-seed=1 -runs=10000)

-include $(FUZZ_OBJECTS:.o=.d) $(FUZZERS:%=$(FUZZ_OUT)/tests/fuzz/%_fuzz.d)

# `make test-real` builds and tests the projects of projects.txt under bursar, after `make real-deps`.
# `T='yajl cargo'` picks projects or recipes. `make test` runs the short form.
REAL = BUILD=$(abspath $(BUILD)) tests/scripts/record $(RESULTS)/$@.tap \
	/usr/bin/python3 -B tests/real/run.py
TEST_TARGETS += test-real-short

.PHONY: real-deps test-real test-real-short

real-deps:
	$(Q)tests/scripts/install-deps tests/deps/*.txt tests/real/deps.txt

test-real: $(BUILD)/bursar
	$(Q)$(REAL) $(T)

test-real-short: $(BUILD)/bursar
	$(Q)$(REAL) --short

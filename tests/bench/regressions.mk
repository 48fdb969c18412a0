# Records some 80 runs of a real suite beside CPU hogs, so it is no part of `make bench`.
POOL ?= $(BUILD)/regressions

.PHONY: bench-regressions
bench-regressions: $(BUILD)/bursar
	$(Q)BUILD=$(abspath $(BUILD)) /usr/bin/python3 -B tests/bench/regressions.py $(POOL)

.PHONY: bench-known
bench-known: $(BUILD)/bursar
	$(Q)BUILD=$(abspath $(BUILD)) tests/bench/known-leaks

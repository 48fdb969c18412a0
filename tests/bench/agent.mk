VM_FILES += user/deploy/bursar.service

.PHONY: bench-agent
bench-agent: $(BUILD)/bursar $(BUILD)/workloads/act $(BUILD)/static/bursar
	$(Q)tests/bench/agent $^

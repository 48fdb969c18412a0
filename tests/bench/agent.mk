VM_FILES += user/deploy/bursar.service

.PHONY: bench-agent
bench-agent: $(BUILD)/bursar $(BUILD)/workloads/act
	$(Q)tests/bench/agent $^

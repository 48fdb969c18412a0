demo:
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) $(BUILD)/bursar $(BUILD)/workloads/act $(BUILD)/workloads/leaky
	$(Q)tests/scripts/demo $(BUILD)

# The program of tests/e2e/jvm.bats.
E2E_NEEDS += $(BUILD)/jvm/Stuck.class

$(BUILD)/jvm/Stuck.class: tests/workloads/jvm/Stuck.java
	$(call say,JAVAC,$<)
	$(Q)javac -d $(@D) $<

# The compiled programs of tests/e2e/first_use.bats.
FIRST_USE_OUT := $(BUILD)/first_use
E2E_NEEDS += $(addprefix $(FIRST_USE_OUT)/,late_go Late.class)

$(FIRST_USE_OUT)/late_go: tests/workloads/first_use/late.go
	$(call say,GO,$<)
	$(Q)GOCACHE=$(abspath $(BUILD))/go-cache go build -o $@ $<

$(FIRST_USE_OUT)/Late.class: tests/workloads/first_use/Late.java
	$(call say,JAVAC,$<)
	$(Q)javac -d $(@D) $<

# The compiled programs of tests/e2e/runtimes.bats. Go's is stripped, as `go test` builds its own.
RUNTIMES_OUT := $(BUILD)/runtimes
E2E_NEEDS += $(addprefix $(RUNTIMES_OUT)/,chores_go chores.jar)

$(RUNTIMES_OUT)/chores_go: tests/workloads/runtimes/chores.go
	$(call say,GO,$<)
	$(Q)GOCACHE=$(abspath $(BUILD))/go-cache go build -ldflags='-s -w' -o $@ $<

$(RUNTIMES_OUT)/chores.jar: tests/workloads/runtimes/Chores.java
	$(call say,JAVAC,$<)
	$(Q)javac -d $(@D)/classes $< && jar cfe $@ Chores -C $(@D)/classes .

# A test of user/kernel that needs root, and so runs among the end-to-end tests.
E2E_NEEDS += $(BUILD)/tests/ask_twice

$(BUILD)/tests/ask_twice: tests/e2e/ask_twice.c $(filter-out %/cli/main.o,$(OBJECTS))
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_CFLAGS) $(LDFLAGS) -o $@ $^ $(USER_LIBS)

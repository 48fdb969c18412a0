E2E_NEEDS += $(BUILD)/static/bursar man lib

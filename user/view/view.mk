$(BUILD)/user/view/assets.o $(BUILD)/asan/user/view/assets.o: user/view/page.css docs/report.schema.json

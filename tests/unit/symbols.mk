# One program in each of the ways that people build theirs, for the tests of user/symbols.
SYMBOLS_IN := tests/unit/symbols
SYMBOLS_OUT := $(BUILD)/symbols
SYMBOLS_FIXTURES :=
SYMBOLS_GO = go build -buildvcs=false

# $(call symbols_fixture,NAME,SOURCE,COMMAND)
define symbols_fixture
SYMBOLS_FIXTURES += $(SYMBOLS_OUT)/$(1)
$(SYMBOLS_OUT)/$(1): $(SYMBOLS_IN)/$(2)
	$$(call say,FIXTURE,$$@)
	@mkdir -p $$(@D)
	$$(Q)$(3) -o $$@ $$<
endef
symbols_c = $(eval $(call symbols_fixture,$(1),chain.c,$(2) -O2 -pthread))
symbols_cc = $(eval $(call symbols_fixture,$(1),chain.cc,$(2) -O2))
symbols_go = $(eval $(call symbols_fixture,$(1),chain.go,$(SYMBOLS_GO) $(2)))

$(call symbols_c,gcc-dwarf5,gcc -gdwarf-5 -z lazy)
$(call symbols_c,gcc-dwarf4-fixed,gcc -gdwarf-4 -no-pie)
$(call symbols_c,gcc-static,gcc -g -static)
$(call symbols_c,gcc-lto-compressed,gcc -g -gz -flto)
$(call symbols_c,gcc-debug-frame,gcc -g -fno-asynchronous-unwind-tables)
$(call symbols_c,gcc-frame-pointers,gcc -g -fno-omit-frame-pointer -z lazy)
$(call symbols_c,gcc-no-debug,gcc)
$(call symbols_c,gcc-stripped,gcc -s)
$(call symbols_c,clang-dwarf5,$(CLANG) -gdwarf-5 -z lazy)
$(call symbols_c,clang-dwarf4,$(CLANG) -gdwarf-4 -ffunction-sections)
$(call symbols_c,gcc-asan,gcc -s -fsanitize=address)
$(call symbols_c,gcc-asan-static,gcc -s -fsanitize=address -static-libasan)
$(call symbols_c,gcc-tsan,gcc -s -fsanitize=thread)
$(call symbols_c,gcc-tsan-static,gcc -s -fsanitize=thread -static-libtsan)
$(call symbols_c,clang-asan,$(CLANG) -s -fsanitize=address)
$(call symbols_c,clang-tsan,$(CLANG) -s -fsanitize=thread)
$(call symbols_c,clang-msan,$(CLANG) -s -fsanitize=memory)
$(call symbols_c,clang-ubsan,$(CLANG) -s -fsanitize=undefined)
$(call symbols_cc,gcc-cxx,g++ -g)
$(call symbols_cc,clang-cxx,$(CLANG) -g)
$(call symbols_go,go-plain,)
$(call symbols_go,go-stripped,-ldflags='-s -w')
$(call symbols_go,go-pie-external,-buildmode=pie -ldflags='-s -w -linkmode=external')
$(call symbols_go,go-race,-race -ldflags='-s -w')
$(eval $(call symbols_fixture,mentions,mentions.c,gcc -O2))

UNIT_NEEDS += $(SYMBOLS_FIXTURES)

SYMBOLS_TESTS := $(addprefix $(BUILD)/asan/tests/unit/,stacks_test symbols_test)
SYMBOLS_CAPTURE := $(BUILD)/asan/$(SYMBOLS_IN)/capture.o
$(SYMBOLS_TESTS): $(SYMBOLS_CAPTURE)
$(SYMBOLS_TESTS:=.o) $(SYMBOLS_CAPTURE): USER_CPPFLAGS += -DFIXTURES='"$(SYMBOLS_OUT)/"'
-include $(SYMBOLS_CAPTURE:.o=.d)

$(SYMBOLS_OUT)/bench: $(SYMBOLS_IN)/bench.c $(SYMBOLS_IN)/capture.c \
		$(filter $(BUILD)/user/base/% $(BUILD)/user/symbols/%,$(OBJECTS))
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_CFLAGS) -DFIXTURES='"$(SYMBOLS_OUT)/"' -o $@ $^ $(USER_LIBS) -lcmocka

.PHONY: bench-symbols
bench-symbols: $(addprefix $(SYMBOLS_OUT)/,bench gcc-dwarf5 go-stripped)
	$(Q)$< $(PROGRAMS)

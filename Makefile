# `make` builds build/bursar. `make V=1` shows the commands, `make WERROR=1` stops on warnings.
BUILD ?= build
VERSION := 0.1.0
CLANG ?= clang-22
# Ubuntu's bpftool is a wrapper that fails unless the running kernel's own tools are installed.
BPFTOOL ?= $(firstword $(shell ls -rv /usr/lib/linux-tools/*/bpftool 2>/dev/null; \
	PATH="$$PATH:/usr/sbin" command -v bpftool) bpftool)
CFLAGS ?= -O2 -g

PACKAGES := libbpf libdw libelf jansson yajl inih libevent_core libevent_extra libcap libseccomp \
	ncursesw
WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)
USER_CPPFLAGS = -D_GNU_SOURCE -DBURSAR_VERSION='"$(VERSION)"' -Iuser -I. -isystem $(BUILD)/gen
USER_CFLAGS = -std=gnu23 $(WARNINGS) $(USER_CPPFLAGS) $(CPPFLAGS) $(CFLAGS)
USER_LIBS = $(shell pkg-config --libs $(PACKAGES)) -liberty -lm
BPF_ARCH = $(shell $(CC) -dumpmachine 2>/dev/null | sed 's/-.*//; s/x86_64/x86/; s/aarch64/arm64/')
BPF_CFLAGS = -target bpf -mcpu=v3 -O2 -g -std=gnu23 $(WARNINGS) -Wno-unused-parameter -Ivmlinux \
	-D__TARGET_ARCH_$(BPF_ARCH)

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-7s %s\n' '$(1)' '$(2)')

BPF_SOURCES := $(wildcard bpf/*.bpf.c)
BPF_OBJECTS := $(BPF_SOURCES:%.c=$(BUILD)/%.o)
SKELETON := $(if $(BPF_SOURCES),$(BUILD)/gen/bursar.skel.h)
SOURCES := $(filter-out user/lib/% user/adapters/%,$(wildcard user/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

.DELETE_ON_ERROR:
.PHONY: all clean compiler-version
all: $(BUILD)/bursar

$(BUILD)/bursar: $(OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ $^ $(USER_LIBS)

$(BUILD)/user/%.o: user/%.c
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_CFLAGS) -MD -MP -c -o $@ $<

$(OBJECTS): | compiler-version
$(filter $(BUILD)/user/kernel/%,$(OBJECTS)): | $(SKELETON)

compiler-version:
	$(Q)version=$$($(CC) -dumpversion) && test "$${version%%.*}" -ge 16 || \
		{ echo "bursar needs GCC 16 or later, and CC=$(CC) is version $$version." >&2; exit 1; }

$(BUILD)/bpf/%.o: bpf/%.c
	$(call say,BPF,$<)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/gen/bursar.bpf.o: $(BPF_OBJECTS)
	@mkdir -p $(@D)
	$(Q)$(BPFTOOL) gen object $@ $^

$(BUILD)/gen/bursar.skel.h: $(BUILD)/gen/bursar.bpf.o
	$(call say,SKEL,$@)
	$(Q)$(BPFTOOL) gen skeleton $< name bursar_bpf > $@

clean:
	rm -rf $(BUILD)

# The library, the packages and the tests bring their own rules.
include $(wildcard user/*/*.mk tests/*.mk tests/*/*.mk)
-include $(OBJECTS:.o=.d) $(BPF_OBJECTS:.o=.d)

# libbursar, shared and static. `make install-lib` takes PREFIX, LIBDIR, INCLUDEDIR and DESTDIR.
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
OBJCOPY ?= objcopy

LIB_SONAME := libbursar.so.0
LIB_SHARED := $(BUILD)/lib/libbursar.so.$(VERSION)
LIB_STATIC := $(BUILD)/lib/libbursar.a
LIB_OBJECTS := $(patsubst %.c,$(BUILD)/pic/%.o,$(wildcard user/lib/*.c) \
	user/base/wire.c user/base/call.c user/base/locate.c)

.PHONY: lib install-lib
all: lib
lib: $(LIB_SHARED) $(LIB_STATIC)

$(BUILD)/pic/%.o: %.c
	$(call say,PIC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_CFLAGS) -fPIC -fno-lto -MD -MP -c -o $@ $<

$(LIB_SHARED): $(LIB_OBJECTS) user/lib/libbursar.map
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -Wl,-soname,$(LIB_SONAME) \
		-Wl,--version-script,user/lib/libbursar.map -o $@ $(LIB_OBJECTS)
	$(Q)ln -sf $(@F) $(@D)/$(LIB_SONAME) && ln -sf $(LIB_SONAME) $(@D)/libbursar.so

# One object with only the API left global, so that no inner name meets one of the program's.
$(LIB_STATIC): $(LIB_OBJECTS)
	$(call say,AR,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) -r -nostdlib -o $(BUILD)/pic/libbursar.o $^
	$(Q)$(OBJCOPY) --wildcard --keep-global-symbol='bursar_*' $(BUILD)/pic/libbursar.o
	$(Q)rm -f $@ && $(AR) rcs $@ $(BUILD)/pic/libbursar.o

install-lib: lib
	$(Q)install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)' user/lib/bursar.h
	$(Q)install -D -m 644 -t '$(DESTDIR)$(LIBDIR)' $(LIB_SHARED) $(LIB_STATIC)
	$(Q)cp -P $(BUILD)/lib/$(LIB_SONAME) $(BUILD)/lib/libbursar.so '$(DESTDIR)$(LIBDIR)'
	$(Q)sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
		-e 's|@VERSION@|$(VERSION)|' user/lib/bursar.pc.in | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/bursar.pc'

-include $(LIB_OBJECTS:.o=.d)

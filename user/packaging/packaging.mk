# `make install` and `make uninstall` take PREFIX, DESTDIR and the folders below.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/bursar
UNITDIR ?= $(PREFIX)/lib/systemd/system
COMPLETION = $(DATADIR)/bash-completion/completions/bursar

UNITS := $(wildcard user/deploy/*.service)
DOCS := LICENSE $(wildcard *.md)
MANUAL := $(wildcard docs/*.*)
EXAMPLES := $(filter-out $(UNITS),$(wildcard user/deploy/*)) user/packaging/gitlab-ci.yml

.PHONY: install uninstall static deb
all: man

install: $(BUILD)/bursar man install-lib
	$(call say,INSTALL,$(DESTDIR)$(PREFIX))
	$(Q)install -D -t '$(DESTDIR)$(BINDIR)' $(BUILD)/bursar
	$(Q)install -D -m 644 -t '$(DESTDIR)$(MANDIR)/man1' $(MAN)/man1/*
	$(Q)install -D -m 644 -t '$(DESTDIR)$(MANDIR)/man5' $(MAN)/man5/*
	$(Q)install -D -m 644 user/packaging/completion.bash '$(DESTDIR)$(COMPLETION)'
	$(Q)install -D -m 644 -t '$(DESTDIR)$(DOCDIR)' $(DOCS)
	$(Q)install -D -m 644 -t '$(DESTDIR)$(DOCDIR)/docs' $(MANUAL)
	$(Q)install -D -m 644 -t '$(DESTDIR)$(DOCDIR)/examples' $(EXAMPLES)
	$(Q)for unit in $(UNITS); do \
		sed -E 's|/usr(/local)?/bin/bursar|$(BINDIR)/bursar|' $$unit | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(UNITDIR)'/$${unit##*/} || exit; done

# $(call inside,FOLDER,FILES): their installed paths, quoted.
inside = $(foreach file,$(notdir $(2)),'$(DESTDIR)$(1)/$(file)')

uninstall: man
	$(Q)rm -f '$(DESTDIR)$(BINDIR)/bursar' '$(DESTDIR)$(COMPLETION)' \
		$(call inside,$(MANDIR)/man1,$(shell ls $(MAN)/man1)) \
		$(call inside,$(MANDIR)/man5,$(shell ls $(MAN)/man5)) \
		$(call inside,$(DOCDIR),$(DOCS)) $(call inside,$(DOCDIR)/docs,$(MANUAL)) \
		$(call inside,$(DOCDIR)/examples,$(EXAMPLES)) $(call inside,$(UNITDIR),$(UNITS)) \
		$(call inside,$(LIBDIR),$(LIB_SHARED) $(LIB_STATIC) $(LIB_SONAME) libbursar.so) \
		'$(DESTDIR)$(LIBDIR)/pkgconfig/bursar.pc' '$(DESTDIR)$(INCLUDEDIR)/bursar.h'
	$(Q)[ ! -d '$(DESTDIR)$(DOCDIR)' ] || find '$(DESTDIR)$(DOCDIR)' -type d -empty -delete

static: $(BUILD)/static/bursar

STATIC_PARTS := nss $(if $(filter 0.192,$(shell pkg-config --modversion libdw 2>/dev/null)),trees)

# conda-forge's GCC adds an rpath to its link command, and a static PIE with one crashes as it
# starts. The specs file brings back the command that is built into GCC.
$(BUILD)/static/bursar: $(OBJECTS) $(STATIC_PARTS:%=$(BUILD)/user/packaging/static/%.o)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) -dumpspecs | grep -A2 '^\*link_command:' >$@.specs
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -specs=$@.specs -static-pie -s -Wl,--gc-sections -o $@ $^ \
		-Wl,--start-group \
		$(patsubst -lyajl,-lyajl_s,$(shell pkg-config --static --libs $(PACKAGES))) \
		-liberty -lm -Wl,--end-group

deb: $(BUILD)/bursar man lib
	$(Q)MAKE='$(MAKE)' user/packaging/debian/make-deb $(BUILD) $(VERSION)

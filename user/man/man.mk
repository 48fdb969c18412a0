# The pages of section 1 are made from the binary's own --help, so they list what it accepts.
MAN := $(BUILD)/man

.PHONY: man
man: $(MAN)/man1/bursar.1

$(MAN)/man1/bursar.1: $(BUILD)/bursar $(wildcard user/man/* user/report/fields.*)
	$(call say,MAN,$(MAN))
	$(Q)rm -rf $(MAN) && user/man/make-pages $< $(MAN)

# Debian's Prometheus, unpacked. Installing it would start a server on every address of the machine.
PROMETHEUS := $(BUILD)/prometheus
E2E_NEEDS += $(PROMETHEUS)/usr/bin/prometheus

# Later releases have promtool in a package of its own.
$(PROMETHEUS)/usr/bin/prometheus:
	$(call say,FETCH,$@)
	@mkdir -p $(PROMETHEUS)
	$(Q)cd $(PROMETHEUS) && apt-get -qq -o APT::Sandbox::User="$$(id -un)" download \
		'?name("^(prometheus|promtool)$$")' && \
		for package in *.deb; do dpkg-deb --extract $$package . && rm $$package || exit; done

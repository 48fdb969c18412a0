# A guest of its own, since lockdown cannot be undone.
GUESTS += 6.1-syscall-confined
GUEST_confined := --file $(BUILD)/apparmor/apparmor_parser
TAGS_6.1-syscall-confined := vm-refusals

$(BUILD)/workloads/without_bpf: WORKLOAD_LIBS = -lseccomp

guest/6.1-syscall-confined: $(BUILD)/apparmor/apparmor_parser

# Unpacked, because installing the package would load its profiles into this machine's kernel.
$(BUILD)/apparmor/apparmor_parser:
	$(call say,FETCH,$@)
	@mkdir -p $(@D)
	$(Q)cd $(@D) && apt-get -qq -o APT::Sandbox::User="$$(id -un)" download apparmor && \
		dpkg-deb --extract apparmor_*.deb package && \
		find package -type f -name apparmor_parser -path '*sbin*' -exec cp {} . ';'

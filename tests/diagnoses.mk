# Jobs starved of CPU, memory or disk: tests/e2e/diagnoses.bats. `make test` runs a few under each
# version of cgroups, and `make test-diagnoses` all of them.
DIAGNOSES_GUESTS := 6.12-syscall-disks 6.1-syscall-disks-cgroup1
GUESTS += $(DIAGNOSES_GUESTS)
TAGS_6.12-syscall-disks = $(or $(DIAGNOSES),vm-disks-v2)
TAGS_6.1-syscall-disks-cgroup1 = $(or $(DIAGNOSES),vm-disks-v1)

# A disk each for files, paging and swap. One CPU, since a thread that is woken for another would
# wait for the emulator to turn to it; and a clock that a busy host does not hurry.
GUEST_disks := --cpus 1 --icount 2 --memory 384M --file /usr/sbin/mke2fs \
	--disk 128M,throttling.iops-total=100,throttling.bps-total=2000000 \
	--disk 4G,throttling.iops-total=100,throttling.bps-total=4000000 \
	--disk 64M,throttling.iops-read=100
GUEST_cgroup1 := --append CGROUP_VERSION=1

.PHONY: test-diagnoses

test-diagnoses:
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) test-vm T=diagnoses DIAGNOSES=vm-disks GUESTS='$(DIAGNOSES_GUESTS)'

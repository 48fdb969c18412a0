#!/usr/bin/env bats
# When a protection of the host refuses the BPF programs, `run` and `doctor` name it.
# shellcheck disable=SC2016 # the wrapper expands its own arguments
load helpers

# expect_named CAUSE REMEDY [WRAPPER...]
expect_named() {
	run "${@:3}" "$BURSAR" run -- touch ran
	expect_status 125
	expect_text "$output" "$1" "$2"
	[[ ! -e ran ]]
	run "${@:3}" "$BURSAR" doctor
	expect_status 125
	expect_text "$output" FAIL "$1" "$2"
}

in_guest_with_securityfs() {
	[[ ${IN_GUEST:-} ]] || fail 'this test changes the kernel that runs it, so it needs a guest'
	[[ -e /sys/kernel/security/lsm ]] || mount -t securityfs none /sys/kernel/security
}

@test "a seccomp filter is named, whether it answers EPERM or ENOSYS" {
	need root
	expect_named seccomp CAP_SYS_ADMIN "$WORKLOADS/without_bpf" 1
	expect_named seccomp CAP_SYS_ADMIN "$WORKLOADS/without_bpf" 38
}

# bats test_tags=vm-refusals,vm-only
@test "an AppArmor profile is named, and the remedy works" {
	in_guest_with_securityfs
	local allow='flags=(attach_disconnected) { file, signal, ptrace, network, unix,
		capability kill, capability sys_nice, capability setuid, capability setgid,'
	local enter=(sh -c 'echo "exec $0" >/proc/self/attr/apparmor/exec; exec "$@"')
	echo "profile strict $allow } profile mended $allow capability bpf, capability perfmon, }" |
		"$BUILD/apparmor/apparmor_parser" --add --skip-cache --policy-features \
			/sys/kernel/security/apparmor/features --config-file /dev/null
	expect_named "AppArmor profile 'strict'" 'capability bpf' "${enter[@]}" strict
	"${enter[@]}" mended "$BURSAR" run --quiet -- true
}

# bats test_tags=vm-refusals,vm-only
@test "lockdown is named, and the remedy works" {
	in_guest_with_securityfs
	echo integrity >/sys/kernel/security/lockdown
	"$BURSAR" run --quiet -- true
	echo confidentiality >/sys/kernel/security/lockdown
	expect_named 'locked down' lockdown=integrity
}

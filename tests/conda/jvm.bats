# The checks of tests/e2e/jvm.bats on newer JVMs.
# shellcheck disable=SC2034 # the checks read JDK
load ../e2e/helpers
load ../e2e/jvm
load conda

check_release() {
	need micromamba
	JDK=$(conda_env "openjdk-$1" "openjdk=$1")/bin/
	check_hang
	expect ".hang.runtimes[0].runtime | startswith(\"Java $1\")"
	check_hang -XX:+UseSerialGC -XX:-UseCompressedOops
	# The heap is large enough that there is no collection, after which references are stale.
	check_hang -XX:+UseZGC -Xmx2g -XX:-ZProactive "${@:2}"
	check_inlined_loop -XX:-TieredCompilation
	check_samples 5
	check_samples 5 -XX:TieredStopAtLevel=3
}

@test "Java 21" {
	check_release 21 -XX:+ZGenerational
}

@test "Java 22" {
	check_release 22 -XX:+ZGenerational
}

@test "Java 23" {
	check_release 23
}

@test "Java 24" {
	check_release 24
}

@test "Java 25" {
	check_release 25
	check_hang -XX:+UseCompactObjectHeaders
	check_hang -XX:LockingMode=1
}

# The Java frames of a JVM that hangs or loops.
# shellcheck disable=SC2034,SC2154 # the helpers read TRUTH, and run sets stderr
load helpers
load jvm

@test "a hung JVM has jstack's frames, and its deadlocks are named" {
	check_hang
}

@test "a JVM without compressed pointers is read too" {
	check_hang -XX:+UseSerialGC -XX:-UseCompressedOops -XX:-UseCompressedClassPointers
}

@test "a compiled loop has jstack's frames, inlined ones included" {
	check_inlined_loop -XX:-TieredCompilation
}

@test "a thread that is stopped at any instruction has a stack that the source allows" {
	check_samples 5
}

@test "the one thread that runs among hundreds has its frames, and comes first" {
	start_stuck crowd -Xss256k
	eventually jstack_shows DestroyJavaVM
	look
	expect_over wall "${THREADS}[0] | .name == \"last\" and calls(\"Stuck.work\")" \
		"[${THREADS}[] | select(calls(\"Stuck.inner\"))] | length == 300"
}

@test "a JVM whose budget is only recorded is read without being stopped" {
	start_stuck hang -Xbatch
	eventually jstack_shows Thread.join
	# The launcher's thread sleeps until the end, unless a signal wakes it.
	local switches
	switches=$(grep ctxt_switches "/proc/$JVM/status")
	look_only
	expect_hang
	[[ $(grep ctxt_switches "/proc/$JVM/status") == "$switches" ]]
}

@test "a running thread that is not stopped gets no frames, and the report says why" {
	start_stuck loop -Xint
	eventually jstack_shows Stuck.spin
	look_only
	expect "${THREADS}[0] | .name == \"main\" and .stack == [] and (.doing | contains(\"not stopped\"))"
	alive "$JVM"
}

# poke SYMBOL NUMBER: overwrites a table's pointer or stride in the JVM, which never reads them.
poke() {
	python3 - "$JVM" "$@" <<-'END'
		import subprocess, sys
		pid, symbol, number = sys.argv[1:]
		line = next(line for line in open(f"/proc/{pid}/maps") if "libjvm.so" in line)
		table = subprocess.check_output(["nm", "-D", line.split()[-1]], text=True)
		offset = next(row for row in table.splitlines() if symbol in row).split()[0]
		with open(f"/proc/{pid}/mem", "wb") as memory:
		    memory.seek(int(line.split("-")[0], 16) + int(offset, 16))
		    memory.write(int(number).to_bytes(8, "little"))
	END
}

@test "a JVM whose tables make no sense is not recognised, and keeps its native frames" {
	need python3 nm
	start_stuck hang -Xbatch
	poke gHotSpotVMStructEntryArrayStride 0
	look
	expect_over wall '.hang.runtimes[0] | .threads == [] and (.notes[0] | contains("not recognised"))' \
		'any(.hang.threads[].stack[]; .module // "" | contains("libjvm"))'
}

@test "a JUnit test that hangs under Maven has its line at the top of the summary" {
	need mvn unshare
	[[ -d /usr/share/maven-repo/org/apache/maven/surefire ]] || cannot "needs libsurefire-java"
	cp -r "$ROOT/tests/workloads/jvm/maven/." .
	local line
	line=$(grep -n 'hangs here' src/test/java/shop/OrdersTest.java | cut -d: -f1)
	MAVEN_OPTS=-XX:TieredStopAtLevel=1 account --blocked 2s -- \
		unshare --net mvn -B -q -o -Dmaven.repo.local=/usr/share/maven-repo test
	expect_over blocked '.hang.runtimes | length == 2' \
		"[.hang.runtimes[].threads[] | select(.role != \"idle\")] | length == 1 and (.[0] |
			.role == \"test\" and any(.stack[]; .function == \"shop.OrdersTest.confirmsAnOrder\" and .line == $line))"
	expect_text "$(head -n 25 <<<"$stderr")" "OrdersTest.java:$line"
}

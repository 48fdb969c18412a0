# Checks that hold for every JVM. JDK is the folder with java and jstack, or empty for PATH's.
# shellcheck disable=SC2034,SC2154 # helpers.bash reads TRUTH, and run sets status
JDK=${JDK:-}
SOURCE=${BASH_SOURCE[0]%/*}/../workloads/jvm/Stuck.java

# start_stuck HOW JAVA_OPTION...: sets JVM to its PID.
start_stuck() {
	need root "${JDK}java" "${JDK}jstack"
	rm -f ready
	start "${JDK}java" -Xmx64m -XX:-UsePerfData "${@:2}" -cp "$BUILD/jvm" Stuck "$1" >java.log
	JVM=$STARTED
	marked ready
}

stop_jvm() {
	kill -KILL "$JVM" 2>/dev/null || true
	finish "$JVM"
}

# Sets TRUTH to jstack's frames, by the name of the thread, without those of hidden classes.
ask_jstack() {
	"${JDK}jstack" -J-Dfile.encoding=UTF-8 -J-Dstdout.encoding=UTF-8 "$JVM" >jstack.txt
	# The JVM writes modified UTF-8, in which a character past U+FFFF is not valid.
	TRUTH=$(LC_ALL=C sed -e '/^Found .* deadlock/,$d' -e 's/^"caf[^"]*"/"café € 😀"/' jstack.txt | jq -Rsc '
		[split("\n\n")[] | select(test("^\"[^\"]*\" #")) | {
			key: split("\"")[1],
			value: [split("\n")[] | select(contains("/0x") | not) |
				capture("^\tat (?<f>[^(]*)\\((.*/)?(Native Method|(?<at>.*))\\)") |
				"\(.f) \(.at)"]
		}] | from_entries')
}

jstack_shows() {
	ask_jstack
	grep -qF "$1" jstack.txt
}

# A jq filter from a thread to its frames, in ask_jstack's form.
FRAMES='[.stack[] | "\(.function) \(if .line then "\(.file):\(.line)" else null end)"]'
THREADS='.hang.runtimes[0].threads'

# look OPTION...: attaches with a budget that is exceeded at once.
look() {
	run "$BURSAR" attach --pid "$JVM" --json "$REPORT" --wall 10ms "$@" 3>&-
}

# Nothing says when the JVM has been read, and a busy machine may need longer for it.
look_only() {
	local time
	for time in 50ms 300ms 2s 2s; do
		look --enforce report --for "$time"
		! grep -q '"Java [0-9]' "$REPORT" || return 0
	done
	fail "the JVM was not read:" "$output"
}

expect_hang() {
	local lock="waits to lock a java.util.concurrent.locks.ReentrantLock\$NonfairSync held by"
	expect '.hang.runtimes[0].runtime | test("^Java [0-9.]+$")' \
		"[${THREADS}[] | select(.role == \"program\")] | length == 11 and
			all(($FRAMES) == truth[0][.name] and .tid > 0)" \
		"$THREADS | map(.name) - (truth[0] | keys) - [\"Attach Listener\"] |
			map(select(test(\"Compiler\") | not)) == []" \
		"${THREADS}[:5] | map(.name) == [\"left\", \"right\", \"one\", \"three\", \"two\"]" \
		"${THREADS}[] | select(.name == \"main\") | .doing == \"waits for the thread \\\"left\\\"\"" \
		"${THREADS}[] | select(.name == \"Finalizer\") | .role == \"idle\""
	# "patient" and "impatient" wait for each other too, but one of them will give up.
	diff - <(field '.hang.runtimes[0].notes[]') <<-END
		Deadlock: "left" waits to lock a java.lang.StringBuilder held by "right"; "right" waits to lock a java.lang.Object held by "left".
		Deadlock: "one" $lock "two"; "two" $lock "three"; "three" waits to lock a java.util.ArrayList held by "one".
	END
}

# check_hang JAVA_OPTION...
check_hang() {
	start_stuck hang -Xbatch "$@"
	eventually jstack_shows Thread.join
	look
	expect_over wall
	expect_hang
}

# With -Xcomp, loop() is compiled before it is entered, and the log shows what is inlined in it.
check_inlined_loop() {
	start_stuck loop -Xcomp -XX:CompileCommand=compileonly,Stuck::loop -XX:CompileCommand='inline,Stuck::*' \
		-XX:+UnlockDiagnosticVMOptions -XX:+PrintInlining "$@"
	eventually jstack_shows Stuck.spin
	grep -q 'Stuck::spin .*inline' java.log
	run "$BURSAR" attach --pid "$JVM" --json "$REPORT" --cpu 50ms 3>&-
	expect_over cpu "${THREADS}[0] | .name == \"main\" and .doing == \"runs\"" \
		"${THREADS}[0] | $FRAMES == truth[0].main" \
		"${THREADS}[0].stack | map(.function[6:]) == [\"spin\", \"work\", \"loop\", \"main\"]"
}

all_stopped() {
	! grep -qv ') T ' "/proc/$JVM/task/"*/stat
}

# check_samples COUNT JAVA_OPTION...: wherever the thread is stopped, its stack reaches main(), and
# the source has a call of each method on the line that is given for its caller.
check_samples() {
	local sample=0 unread=0
	start_stuck busy "${@:2}"
	TRUTH=$(jq -Rsc 'split("\n")' "$SOURCE")
	while ((sample < $1)); do
		sleep 0.05
		kill -STOP "$JVM"
		eventually all_stopped
		look_only
		kill -CONT "$JVM"
		# Now and then it is between two frames, and the report must say so.
		if grep -qE 'frames (could not be read|are missing)' "$REPORT"; then
			((++unread < 3))
			continue
		fi
		sample=$((sample + 1))
		expect "${THREADS}[] | select(.name == \"main\") | .stack | .[-1].function == \"Stuck.main\" and
			([.[:-1], .[1:]] | transpose | map(select(all(.file == \"Stuck.java\"))) |
			all((.[0].function | split(\".\")[-1]) as \$callee |
				truth[0][.[1].line - 1] | contains(\$callee + \"(\")))"
	done
	stop_jvm
}

#!/usr/bin/env bats
# Healthy programs that hold something at their exit pass, and a leak that is planted in each shows.
load helpers

SOURCES=$ROOT/tests/workloads/runtimes
FORKED=$WORKLOADS/forked

@test "a parallel build passes a bare --leaks, but its test and what a recipe leaves are checked" {
	need make cc
	echo 'int dup(int); int main(int count, char **) { return count > 1 && dup(0) < 0; }' >test.c
	printf '%s\n' 'check: first second; ./as $(MISTAKE); $(AFTERWARDS)' \
		'first: ; until [ -e second ]; do sleep 0.01; done' \
		'second: ; cc -flto -o as test.c; ar rc second test.c' >Makefile
	unset MAKEFLAGS
	account --leaks=all -- make -j2
	expect_ok '.leaks.excused > 0'
	account --leaks-in '*' -- make -j2 -B
	expect '.leaks.fds | length > 0'
	fence
	account --leaks --settle 100ms -- make -j2 MISTAKE=leak AFTERWARDS="$ACT hang >/dev/null 2>&1 &"
	expect_status 123
	expect '.leaks.fds | map([.comm, calls("main")]) == [["as", true]]' \
		'.leaks.procs | map(.comm) == ["act"]'
}

@test "Maven passes, and a test that it runs within its own JVM is checked" {
	need mvn unshare
	[[ -d /usr/share/maven-repo/org/apache/maven/surefire ]] || cannot "needs libsurefire-java"
	cp "$ROOT/tests/workloads/jvm/maven/pom.xml" .
	mkdir -p src/test/java
	cat >src/test/java/PlantedTest.java <<-'END'
		public class PlantedTest {
		    @org.junit.Test
		    public void leaks() throws Exception {
		        System.getProperties().put("planted", new java.io.FileInputStream("pom.xml"));
		    }
		}
	END
	account --leaks -- unshare --net mvn -B -q -o validate
	expect_ok
	MAVEN_OPTS=-XX:TieredStopAtLevel=1 account --leaks -- \
		unshare --net mvn -B -q -o -Dmaven.repo.local=/usr/share/maven-repo -DforkCount=0 test
	expect_status 123
	expect ".leaks.fds | map(.path) == [\"$PWD/pom.xml\"]"
}

@test "Ruby: only the planted leak" {
	need ruby
	account --leaks=all -- sh -c 'ruby -e 1 && ruby "$1" leak' sh "$SOURCES/chores.rb"
	expect_status 123
	expect '.leaks | .threads + .procs + .maps == []' ".leaks.fds | map(.path) == [\"$PWD/planted\"]"
}

# bats test_tags=vm-fds
@test "a child whose exec failed has leaked only what it made afterwards" {
	account --leaks=all -- sh -c '"$1" exec && "$1" execat && "$1" goes-on && "$1" stays' sh "$FORKED"
	expect_status 123
	expect '.leaks.fds | map(.kind) == ["device", "pipe", "pipe"]' \
		'.leaks | .fds[1].pid as $stays | .threads + .maps | map(.pid) == [$stays, $stays]'
}

@test "Node.js passes when a program that it spawns is missing" {
	need node
	account --leaks=all -- node -e "child_process.spawnSync('no-such-program');
		child_process.spawn('no-such-program').on('error', () => {})"
	expect_ok '.procs.created == 2'
}

@test "Python: by each start method, only a worker's own /dev/null and pipe" {
	need /usr/bin/python3
	for method in fork spawn forkserver; do
		account --leaks=all -- /usr/bin/python3 "$SOURCES/workers.py" "$method" leak
		expect_status 123
		expect '.leaks.fds | map([.kind, calls("work")]) | sort == [["device", true], ["pipe", true]]' \
			'.leaks | .threads + .procs + .maps == []'
	done
}

@test "Python: a thread that was joined just before os._exit() is no leak, and one that waits is" {
	need /usr/bin/python3 taskset
	account --leaks=threads -- taskset -c 0 /usr/bin/python3 "$SOURCES/joined.py" leak
	expect_status 123
	expect '.leaks.threads | length == 20 and (map(.pid) | unique | length == 20)'
}

@test "each of thousands of shared mappings has its origin, however many came and went" {
	account --leaks=maps -- "$FORKED" maps 8000
	expect_status 123
	expect '.leaks.maps | length == 8000 and all(calls("keep_page"))' '.unmeasured == []'
}

@test "a fork with more shared mappings than there is room for is incomplete" {
	account --quiet --leaks=maps --ignore stack=keep_page -- "$FORKED" maps 20000
	expect_status 125
	expect '.verdict == "incomplete"' '.leaks.maps == []'
}

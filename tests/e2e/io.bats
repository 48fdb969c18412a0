#!/usr/bin/env bats
# Bytes and faults, and --max-write.
# shellcheck disable=SC2016,SC2154 # the commands are for an inner shell; bats sets stderr
load helpers
load io
load schema

setup() {
	set_up
	fence
}

@test "bytes and faults equal those of /proc/PID/io and wait4, whatever threads do at random" {
	need_storage
	local seed
	for seed in 4 5 6 7; do
		account -- "$SCRIBE" measure random "$seed"
		expect_measured 'truth[0].counters[] > 0'
	done
	expect_valid
}

# bats test_tags=vm
@test "so do those of short-lived children" {
	account -- "$SCRIBE" measure open out children 20
	expect_measured '.counters.written_bytes | at_least(210)'
}

@test "a member that nobody waits for is counted, and so is one that still runs" {
	account -- sh -c '("$0" open /dev/null write 3 &) | cat
		"$0" open /dev/null write 5 mark ready hang >/dev/null 2>&1 3>&- &
		"$0" await ready' "$SCRIBE"
	expect_ok "[.processes[].counters.written_bytes | select(. > 0)] | sort == [3 * $MIB, 5 * $MIB + 1]" \
		".counters.written_bytes == 8 * $MIB + 1"
	expect_text "$stderr" 'all fds: ' '8.0 MiB written' 'faults  '
}

@test "an attach counts from its adoption" {
	start "$SCRIBE" open /dev/null write 7 mark ready await go write 2
	local scribe=$STARTED
	marked ready
	start "$BURSAR" attach --pid "$scribe" --json "$REPORT" 2>log
	marked log
	touch go
	finish "$STARTED"
	expect_ok ".counters.written_bytes == 2 * $MIB"
}

@test "a span has what was written in it, and the page shows that" {
	need_storage
	account --html page.html -- sh -c '"$0" open a write 1 begin first cpu=1m write 3 end write 2 \
		begin second cpu=1m allocate 8 open /dev/zero read 4 end
		"$1" span child --leaks=none -- "$0" open b write 5' "$SCRIBE" "$BURSAR"
	expect_ok "$(span_named first) | .counters.written_bytes | within(3 * $MIB; 3 * $MIB + 1024)" \
		"$(span_named first) | .counters.storage_written_bytes | within(3 * $MIB; 4 * $MIB)" \
		"$(span_named second) | .counters | .storage_written_bytes == 0 and .minor_faults >= 4" \
		"$(span_named second) | .counters.read_bytes | within(4 * $MIB; 4 * $MIB + 1024)" \
		"$(span_named child) | .counters.written_bytes == 5 * $MIB"
	[[ $(grep -o '<th class=n>disk out' page.html | wc -l) == 2 ]]
}

@test "top has what each process wrote, also one that ended between two samples" {
	need root
	start "$BURSAR" top --format json --interval 50ms --filter "${FENCE##*/}" >samples
	marked samples
	(fenced "$SCRIBE" open /dev/null write 2)
	start fenced "$SCRIBE" open /dev/null write 3 hang
	has_all() {
		jq -se "[.[].rows[].counters.written_bytes] | add // 0 |
			. >= 5 * $MIB and . < 5 * $MIB + 100" samples &>/dev/null
	}
	eventually has_all
}

# stopped_in FUNCTION STEP...: --max-write stops the steps, which write to the file `out`.
stopped_in() {
	account --max-write 8M -- "$SCRIBE" "${@:2}" hang
	expect_over write ".budget.used | within(8 * $MIB + 1; 13 * $MIB)" \
		".budget.file.path | sub(\"^[.]{3}\"; \"\") as \$path | \"$(realpath out)\" | endswith(\$path)" \
		".budget.by | .comm == \"scribe\" and calls(\"$1\")"
	(($(stat -c %b out) * 512 < 16 * MIB)) || fail "$* went on to $(du -h out)"
	rm out
	no_survivors
}

@test "--max-write stops a writer, and names it, its line and its file, however it writes" {
	need_storage
	stopped_in step_write open out write 64
	expect_valid
	expect_text "$stderr" '(--max-write)' "the last write was to $(realpath out)" \
		'written by scribe (1 process)'
	stopped_in step_once open out once 64
	stopped_in step_write direct out write 64
	stopped_in step_map open out map 64
}

@test "--max-write holds while bursar is stopped, for writers that are over it only together" {
	need_storage
	start_account --max-write 8M -- sh -c 'echo $$ >shell; "$0" mark ready await go
		for name in a b c d e f; do "$0" open $name write 3 || exit; done' "$SCRIBE"
	marked ready
	kill -STOP "$STARTED"
	touch go
	eventually gone "$(<shell)"
	kill -CONT "$STARTED"
	finish "$STARTED"
	expect_over write '.budget.file.path | endswith("/c")'
	[[ ! -e e ]]
}

@test "bursar judges the writes that no hook sees" {
	need_storage
	account --track cpu --max-write 4M -- "$SCRIBE" direct out write 6 hang
	expect_over write ".budget.used | within(4 * $MIB; 7 * $MIB)" '.budget.by == null'
	expect_text "$stderr" 'written by scribe'
	account --track cpu --max-write 4M -- "$SCRIBE" direct out write 6
	expect_over write
	account --max-write 4M -- "$SCRIBE" direct out uring 6 hang
	expect_over write
}

@test "space that is reserved counts towards --max-write, and not again when it is written" {
	need_storage
	account --max-write 8M -- "$SCRIBE" open a reserve 5 open b reserve 5 hang
	expect_over write ".budget.used == 10 * $MIB" '.budget.file.path | endswith("/b")'
	expect_text "$stderr" 'reserved with fallocate'
	account --max-write 8M -- "$SCRIBE" open a reserve 5 open c reserve 5 reserve 5 write 5
	expect_ok
}

@test "a small write counts as a page, though the kernel counts all of a large folio" {
	need_storage
	account --max-write 6M -- "$SCRIBE" open out once 4 commit 10
	expect_ok
}

@test "an fd that is replaced during a write takes nothing off --max-write" {
	need_storage
	cat >swap.py <<-'END'
		import mmap, os, pathlib, threading, time
		def write_while_replaced(first, then):
		    source, feed = os.pipe()
		    fd = os.dup(first)
		    def replace():
		        call = pathlib.Path(f"/proc/self/task/{os.getpid()}/syscall")
		        while call.read_text().split()[1:4] != [hex(source), "0x0", hex(fd)]:
		            time.sleep(0.001)
		        os.dup2(then, fd)
		        os.write(feed, b"x")
		    threading.Thread(target=replace).start()
		    os.splice(source, fd, 1)
		null, small = os.open(os.devnull, os.O_WRONLY), os.open("small", os.O_WRONLY | os.O_CREAT)
		for name in "abcd":
		    write_while_replaced(small, null)
		    fd = os.open(name, os.O_RDWR | os.O_CREAT)
		    os.ftruncate(fd, 4 << 20)
		    mmap.mmap(fd, 0).write(bytes(4 << 20))
		    write_while_replaced(null, small)
	END
	account --max-write 10M -- /usr/bin/python3 swap.py
	expect_over write
}

@test "pipes, sockets, devices, memfds and holes use up no --max-write" {
	account --max-write 1M -- "$SCRIBE" pipe write 8 socket write 8 open /dev/null write 8 \
		memfd cache write 8 reserve 16 open sparse truncate 1000
	expect_ok ".counters.written_bytes == 32 * $MIB"
}

@test "max-write is a span's budget and a policy's key, and can only report" {
	need_storage
	echo 'max-write = 10M' >bursar.ini
	account --config bursar.ini --enforce report -- "$SCRIBE" open out write 3 \
		begin light max-write=2M write 1 end begin heavy max-write=2M copy 3 end write 4
	expect_status 0
	expect '.budget.exceeded == "write"' ".budget.totals.write | within(12 * $MIB; 13 * $MIB)" \
		"$(span_named light) | .verdict == \"ok\"" \
		"$(span_named heavy) | .budget | .exceeded == \"write\" and (.file.path | endswith(\"/out\"))"
}

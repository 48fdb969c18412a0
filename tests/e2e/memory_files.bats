#!/usr/bin/env bats
# Memfds and files in tmpfs under --max-rss.
# shellcheck disable=SC2016,SC2154 # the commands are for an inner shell; bats sets stderr
load helpers
load io
load schema

setup() {
	set_up
	fence
	SHM=$(mktemp -d -p /dev/shm)
}

teardown() {
	clean_up
	rm -rf "$SHM"
}

# over_by_files MIB STEP...: under a limit of 40 MiB, the steps come to hold that much, and no more.
over_by_files() {
	account --max-rss 40M -- "$SCRIBE" "${@:2}" hang
	expect_over rss ".budget.used | within(40 * $MIB; ($1 + 6) * $MIB)" '.budget.files_bytes > 0'
	no_survivors
}

# bats test_tags=vm
@test "a memfd that nobody maps counts towards --max-rss, and is named" {
	over_by_files 50 memfd cache write 50
	expect '.budget.file | .path == "memfd:cache" and .comm == "scribe"'
	expect_text "$stderr" 'is in memfds and tmpfs' 'in memfd:cache, filled by scribe'
}

@test "so do those that were filled through a mapping, or are over it only with other memory" {
	over_by_files 50 memfd first map 25 unmap memfd second map 25 unmap
	over_by_files 50 memfd cache write 25 allocate 25
}

@test "one that is over the limit by itself is caught in the kernel, however briefly it lives" {
	account --max-rss 40M -- "$SCRIBE" memfd cache reserve 50 close
	expect_over rss ".budget | .used == 50 * $MIB and .file.bytes == .used" \
		'.budget.by | calls("step_reserve")' ".budget.holders[0].rss_bytes | below(10 * $MIB)"
	expect_valid
}

@test "so do files that members have left in tmpfs, though their writers have ended" {
	account --max-rss 40M -- sh -c '"$0" open "$1/small" write 10; "$0" open "$1/large" write 35
		"$0" hang' "$SCRIBE" "$SHM"
	expect_over rss ".budget.file.path == \"$SHM/large\""
}

@test "no page counts twice, however a file is mapped, inherited or rewritten" {
	account --max-rss 40M -- "$SCRIBE" memfd cache write 30 map 30 sleep 50 remap 20 unmap sleep 50
	expect_ok
	account --max-rss 40M -- sh -c '"$0" open "$1" write 30; "$0" open "$1" write 30 &
		"$0" open "$1" map 30 sleep 50 & "$0" open "$1" map 30 sleep 50; wait' "$SCRIBE" "$SHM/file"
	expect_ok
}

@test "holes, freed files and what was there before do not count" {
	"$SCRIBE" open "$SHM/old" write 60
	account --max-rss 40M -- "$SCRIBE" memfd holes sparse 1000 memfd gone write 25 close \
		memfd cut write 25 truncate 1 open "$SHM/old" read 60 write 2 open "$SHM/old" write 60 \
		allocate 20 sleep 50
	expect_ok
}

@test "files made and dropped at random are never overstated" {
	local seed steps held peak mib round
	for seed in 1 2 3; do
		RANDOM=$seed steps=() held=0 peak=0
		for ((round = 0; round < 8; round++)); do
			mib=$((1 + RANDOM % 8))
			case $((RANDOM % 4)) in
			0) steps+=(memfd it write "$mib") ;;
			1) steps+=(memfd it reserve "$mib" map "$mib" unmap) ;;
			2) steps+=(memfd it map "$mib" remap 2) ;;
			3) steps+=(memfd it sparse "$mib" write "$mib" close) ;;
			esac
			peak=$((held + mib > peak ? held + mib : peak))
			[[ ${steps[-1]} == close ]] || held=$((held + mib))
		done
		account --enforce report --max-rss 4M -- "$SCRIBE" "${steps[@]}" sleep 50
		expect ".budget.totals.rss | within(4 * $MIB; ($peak + 4) * $MIB)"
	done
}

@test "the report says so when memory cannot be attributed" {
	account --track cpu --max-rss 10M -- "$SCRIBE" open "$SHM/file" write 100
	expect_ok 'any(.unmeasured[]; contains("could not be attributed"))'
}

@test "a job does not pass if other jobs have left no room for its files" {
	cat >fill <<-'END'
		# Each file takes a place under each of the four limits.
		for ((i = 0; i < 4096; i++)); do echo >"$1/$i"; done
		touch full
		until [[ -e finished ]]; do sleep 0.05; done
	END
	local limit=("$BURSAR" span filler --leaks=none --max-rss 1G --)
	account -- bash -c '"${@:3}" & until [[ -e full ]]; do sleep 0.05; done
		"$1" span late --leaks=none --max-rss 40M -- "$2" memfd cache write 50; echo "late $?"
		touch finished; wait $!; echo "filler $?"
		"$1" span after --leaks=none --max-rss 40M -- "$2" memfd cache write 5; echo "after $?"' - "$BURSAR" "$SCRIBE" \
		"${limit[@]}" "${limit[@]}" "${limit[@]}" "${limit[@]}" bash fill "$SHM"
	expect_text "$output" 'late 125' 'filler 0' 'after 0'
	expect '.spans[] | select(.name == "late") | .verdict == "incomplete"'
	expect_text "$stderr" 'did not count towards --max-rss'
}

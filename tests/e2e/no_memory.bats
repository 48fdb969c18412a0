#!/usr/bin/env bats
# Out of memory gives a whole report or none, status 125 and the cause.
load helpers

LIBBPF_SAMPLES=8

# leaky_run FOLDER VARIABLE=VALUE: a small run that writes every format, and its status, in FOLDER.
leaky_run() {
	local status=0
	mkdir "$1"
	env -C "$1" "$2" LD_PRELOAD="$WORKLOADS/no_memory.so" "$BURSAR" run --leaks --cpu 1m \
		--json json --junit junit --html html --markdown markdown --trace trace \
		-- "$WORKLOADS/hoard" 3 2 </dev/null 2>"$1/stderr" 3>&- || status=$?
	echo "$status" >"$1/status"
}

# What does not differ from one run to the next.
essence() {
	jq -c '[keys, .verdict, .unmeasured, .procs.created, (.processes | map(.comm)),
		(.leaks.fds[] | [.comm, .exe, .path, .fd, .stack])]' "$1"
}

# whole_or_none FOLDER CAUSE: the run there is as if nothing had failed, or ends with that cause.
whole_or_none() {
	local file status
	local -A ends=([json]='}' [junit]='</testsuites>' [html]='</html>' [trace]=']}')
	status=$(<"$1/status")
	[[ $status == 123 || $status == 125 && $(<"$1/stderr") =~ $2 ]] ||
		fail "allocation $1: status $status" "$(<"$1/stderr")" || return
	for file in "${!ends[@]}"; do
		[[ ! -e $1/$file && $status == 125 || $(tail -n 1 "$1/$file") == "${ends[$file]}" ]] ||
			fail "allocation $1: $file is not whole" || return
	done
	[[ ! -e $1/json || $(essence "$1/json") == "$EXPECTED" ]] ||
		fail "allocation $1:" "$(essence "$1/json")" "is not" "$EXPECTED"
}

@test "whichever allocation fails, the report is whole or absent, and the cause is told" {
	need root
	[[ $(ldd "$BURSAR") != *libasan* ]] || skip "ASan has its own allocator"
	local name
	leaky_run sound NO_MEMORY_AT=none
	REPORT=sound/json expect '.verdict == "leak"' '.leaks.fds | length == 3' \
		'.leaks.fds[] | calls("descend")'
	EXPECTED=$(essence sound/json)
	leaky_run survey NO_MEMORY_LOG="$PWD/log"
	(($(grep -c ' exits$' log) > 500 && $(grep -c ' libbpf$' log) > 500))

	while read -r name; do
		leaky_run "$name" NO_MEMORY_AT="$name"
		whole_or_none "$name" memory
	done < <(sed -n 's/ continues$//p' log)
	# After one failed allocation libbpf goes on with damaged BTF, which the kernel then refuses.
	while read -r name; do
		leaky_run "$name" NO_MEMORY_AT="$name"
		whole_or_none "$name" 'memory|refused the BPF programs'
	done < <(sed -n 's/-0 libbpf$/-0/p' log | sort -u |
		shuf -n "$LIBBPF_SAMPLES" --random-source=<(yes "${SEED:-1}"))

	name=$(sed -n 's/ exits$//p' log | head -n 1)
	leaky_run "$name" NO_MEMORY_AT="$name"
	[[ $(<"$name/status") == 125 && $(<"$name/stderr") == 'bursar: out of memory' ]]
}

# What must hold of any Go release. Each function takes the `go` command.
# shellcheck disable=SC2154 # helpers.bash sets these variables

HANG_SOURCE=$ROOT/tests/workloads/go_hang
export GOCACHE=$BUILD/go-cache GOFLAGS=-buildvcs=false GOTOOLCHAIN=local CGO_ENABLED=0

line_of() {
	grep -n "// $1\$" "$HANG_SOURCE/hang_test.go" | cut -d: -f1
}

# own_lines FILTER: a condition's start, giving that goroutine's lines in the test file.
own_lines() {
	echo "[.hang.runtimes[].threads[] | select($1) | .stack[] | select(.file | test(\"hang_test.go\")) | .line]"
}

check_deadlock_under_go_test() {
	cp -r "$HANG_SOURCE" module
	cd module || return
	account --stall 1s -- "$1" test -vet=off -run Deadlock ./...
	expect_over stall \
		"$(own_lines '.role == "test" and .doing == "chan receive"') == [$(line_of receive), $(line_of test)]" \
		"$(own_lines '.count == 7') | .[0] == $(line_of work) and .[-1] == $(line_of start)" \
		'[.hang.runtimes[].threads[] | select(.role != "idle") | .count] == [1, 7, 1]' \
		"all(.hang.runtimes[]; .runtime == \"Go $("$1" env GOVERSION | cut -c3-)\")"
}

# Go's own traceback, which QUIT prints, is the truth.
check_against_traceback() {
	(cd "$HANG_SOURCE" && "$1" test -vet=off -c -ldflags='-s -w' "${@:2}" -o "$OLDPWD/hang")
	account --stall 500ms --signal QUIT -- ./hang -test.run Deadlock
	expect_over stall '[.hang.runtimes[0].threads[].stack[]] | length > 15'

	local place
	while read -r place; do
		expect_text "$stderr" $'\t'"$place"
	done < <(field '.hang.runtimes[0].threads[].stack[] | "\(.file):\(.line)"')
	[[ $(field '[.hang.runtimes[0].threads[].count] | add') == $(grep -c '^goroutine [1-9]' <<<"$stderr") ]]

	account --wall 500ms -- ./hang -test.run Loop
	expect_over wall "$(own_lines '.name == "hang.TestLoop" and .doing == "running"') == [$(line_of loop)]"
}

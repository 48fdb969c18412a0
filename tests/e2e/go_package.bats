#!/usr/bin/env bats
# `bursar adapter go`: the Go package, written into a module of the user's.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

export GOCACHE=$BUILD/go-cache GOPROXY=off GOFLAGS=

setup() {
	set_up
	mkdir library
	cd library || return
	printf '// A comment.\r\nmodule "example.test/library" // another\r\n\r\ngo 1.19\r\n' >go.mod
}

@test "a library's tests use the package, and its users' go mod tidy does not notice" {
	need go
	run "$BURSAR" adapter go
	[[ $output == 'import "example.test/library/internal/bursar"' ]] || fail "$output"
	echo 'package library' >library.go
	cat >library_test.go <<-END
		package library
		import ("os"; "testing")
		$output
		var kept *os.File
		func TestClean(t *testing.T) { bursar.Check(t) }
		func TestLeaks(t *testing.T) { bursar.Check(t); kept, _ = os.Open("go.mod") }
	END
	account --settle 0 -- go test -count=1 -vet=off .
	expect '[.spans[].verdict] == ["ok", "leak"]'
	mkdir ../user
	cd ../user
	printf '%s\n' 'module user' 'go 1.19' 'require example.test/library v0.0.0' \
		'replace example.test/library => ../library' >go.mod
	printf '%s\n' 'package user' 'import _ "example.test/library"' >user.go
	go mod tidy
	run ! grep bursar go.mod
}

@test "the package is written whole and again, in any folder of the module, and over no other file" {
	local file
	mkdir deep
	(cd deep && "$BURSAR" adapter go ../a/b/) >import
	[[ $(<import) == 'import "example.test/library/a/b"' ]]
	echo stale >>a/b/wire.go
	"$BURSAR" adapter go a/b
	for file in "$ROOT"/user/adapters/go/*.go; do
		tail -n +4 "a/b/${file##*/}" | cmp - "$file"
	done
	echo 'package mine' >deep/wire.go
	run "$BURSAR" adapter go deep
	expect_status 125
	expect_text "$output" 'deep/wire.go is not a file that bursar wrote'
	[[ $(ls deep) == wire.go && $(<deep/wire.go) == 'package mine' ]]
	rm go.mod
	run "$BURSAR" adapter go
	expect_status 125
	expect_text "$output" 'no go.mod'
	[[ ! -e internal ]]
}

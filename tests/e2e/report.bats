#!/usr/bin/env bats
# `bursar report`, and with it each format and the files that they are written to.
# shellcheck disable=SC2016,SC2154 # jq and inner shells expand their own; bats sets stderr
load helpers
load browser
load schema

SAVED=$ROOT/tests/data/report.json
NOBODY=65534
MARKUP='</title></style><img src=x onerror=alert(1)><script>alert(2)</script>"'\''&amp;]]>'

render() {
	run --separate-stderr "$BURSAR" report "$@"
}

refused() {
	render "${@:2}"
	expect_status 125
	expect_text "$stderr" "$1"
}

# with_names TEXT: writes names.json, with TEXT added to every name and path.
with_names() {
	jq --arg text "$1" '(.. | objects | (.name, .comm, .path, .function, .file, .module, .cgroup,
		.exe, .waits_on, .rule, .kernel, .scale_reason, .unmeasured[]?) | strings |
		select(. != "main")) += $text' "$SAVED" >names.json
}

@test "the summary goes to stdout, and JSON comes back unchanged" {
	render "$SAVED"
	expect_status 0
	[[ ${lines[0]} == 'bursar: over its wall budget: make check' && -z $stderr ]]
	"$BURSAR" report - --json - <"$SAVED" >again
	cmp again "$SAVED"
}

@test "the schema accepts a sound report and refuses an unsound one" {
	expect_valid "$SAVED"
	jq '.leaks.fds[0].fd = "3"' "$SAVED" >"$REPORT"
	run ! expect_valid
	expect_text "$output" 'leaks.fds[0].fd'
}

@test "a report saved with a byte order mark and CRLF reads the same" {
	{ printf '\xef\xbb\xbf\r\n'; sed 's/$/\r/' "$SAVED"; } >windows.json
	diff <("$BURSAR" report "$SAVED") <("$BURSAR" report windows.json)
}

@test "what is not a report is refused with the cause" {
	head -c 900 "$SAVED" >cut.json
	jq '.schema = 2' "$SAVED" >new.json
	iconv -t UTF-16 "$SAVED" >wide.json
	echo '[1]' >list.json
	: >empty.json
	refused 'damaged or not JSON: line' cut.json
	refused 'has schema 2' new.json
	refused UTF-16 wide.json
	refused 'not a bursar report' list.json
	refused 'is empty' empty.json
	refused 'No such file' absent.json
	refused 'Is a directory' .
	refused 'name one saved report'
	refused "no option --pdf" "$SAVED" --pdf x
	refused '--html needs a value' "$SAVED" --html --junit x
}

@test "JUnit has a case for the run and for each span, whatever their names" {
	need xmllint
	with_names "$MARKUP"$'\e\n'
	"$BURSAR" report names.json --junit r.xml
	[[ $(xmllint --xpath 'concat(count(//testcase), count(//failure), //testsuite/@tests,
		//testsuite/@failures)' r.xml) == 5252 ]]
	[[ $(xmllint --xpath 'string(//testcase[2]/@name)' r.xml) == "checkout$MARKUP\\x1b\\x0a" ]]
	[[ $(xmllint --xpath 'string(//testcase[4]/@name)' r.xml) == refund*'(instance 2)' ]]
	expect_text "$(xmllint --xpath 'string(//testcase[3]/failure)' r.xml)" db.c
}

@test "names add no element to Markdown" {
	need cmark-gfm
	elements() {
		"$BURSAR" report "$1" --markdown - |
			cmark-gfm --unsafe -e table -e autolink -e strikethrough |
			grep -o '<[a-z!][a-z0-9]*' | grep -v '<code'
	}
	local name
	for name in "$MARKUP" $'\n```\n# x' '` [a](b) | `' ' www.a.test' ' http://a.test' ' a@b.test' \
		' _a_' ' *a*' ' ~~a~~' "\\"; do
		with_names "$name"
		diff <(elements "$SAVED") <(elements names.json)
	done
}

@test "the trace has counters, spans and processes, and no two slices of a track overlap" {
	"$BURSAR" report "$SAVED" --trace "$REPORT"
	expect '[.traceEvents[] | select(.ph == "C") | .name] | unique | length == 5' \
		'[.traceEvents[] | select(.name == "Open fds") | .args.value] == [6, 9, 14, 19, 19]' \
		'.traceEvents[] | select(.name == "checkout") | .ts == 500000 and .dur == 1800000' \
		'.traceEvents[] | select(.name == "worker") | .ts + .dur == 5300000' \
		'[.traceEvents[] | select(.ph == "X")] | group_by(.tid)[] | . as $track |
			range(1; length) | $track[. - 1].ts + $track[. - 1].dur <= $track[.].ts'
}

@test "in Chromium, names that hold markup stay text" {
	need chromium xmllint
	with_names "$MARKUP"
	"$BURSAR" report "$SAVED" --html plain.html
	"$BURSAR" report names.json --html names.html
	browse plain.html >plain.dom
	browse names.html >names.dom
	[[ $(ask names.dom 'string(//header/h1)') == 'over its wall budget' ]]
	[[ $(ask names.dom 'string(//header/p[1])') == "make check$MARKUP" ]]
	[[ $(ask names.dom 'string(//*[@class="lanes"]/span[1]/@title)') == "checkout$MARKUP, 1.80 s" ]]
	[[ $(ask names.dom 'concat(count(//svg), count(//script | //img | //@src | //@href))') == 50 ]]
	[[ $(ask names.dom 'count(//* | //@*)') == "$(ask plain.dom 'count(//* | //@*)')" ]]
}

@test "paths that cannot be written, or that collide, are refused before any is written" {
	cp "$SAVED" in.json
	ln -s . here
	refused "folder 'absent': No such file" in.json --json out --html absent/r.html
	refused 'it is a folder' in.json --html "$PWD"
	refused 'name a file' in.json --html ''
	refused 'fd 9 is not open' in.json --html /dev/fd/9 9>&-
	refused '--json and --html both write' in.json --json out --html here/out
	refused 'both write' in.json --json - --html /dev/stdout
	refused 'is the report itself' in.json --html ./in.json
	[[ ! -e out ]]
	cmp in.json "$SAVED"
}

@test "pipes, devices and inherited fds are written in place" {
	mkfifo pipe
	start cp pipe copy
	"$BURSAR" report "$SAVED" --json pipe --html /dev/null --junit /dev/null
	finish "$STARTED"
	[[ -p pipe ]]
	cmp copy "$SAVED"
	{ echo before; "$BURSAR" report "$SAVED" --json /dev/stdout; echo after; } >log
	cmp log <(echo before && cat "$SAVED" && echo after)
	refused 'No space left' "$SAVED" --json /dev/full
}

@test "under sudo a file belongs to the invoking user, and a private one stays private" {
	need root
	install -m 600 /dev/null old.html
	SUDO_UID=$NOBODY SUDO_GID=100 "$BURSAR" report "$SAVED" --html old.html --json new.json
	[[ $(stat -c '%u:%g %a' old.html) == "$NOBODY:100 600" ]]
	[[ $(stat -c '%u:%g' new.json) == "$NOBODY:100" ]]
}

@test "root writes a report without any capability" {
	need root setpriv
	echo old >"$REPORT"
	SUDO_UID=$NOBODY setpriv --bounding-set -all --inh-caps -all \
		"$BURSAR" report - --json "$REPORT" <"$SAVED"
	cmp "$REPORT" "$SAVED"
}

@test "another user's symlink leads only to that user's own folder" {
	need root
	mkdir roots theirs
	ln -s roots planted
	ln -s theirs honest
	ln -s planted indirect
	chown -h $NOBODY planted honest theirs
	refused "'planted' is a symlink of user $NOBODY" "$SAVED" --json planted/r.json
	refused "'planted' is a symlink of user $NOBODY" "$SAVED" --json indirect/r.json
	[[ ! -e roots/r.json ]]
	"$BURSAR" report "$SAVED" --json honest/r.json
	cmp theirs/r.json "$SAVED"
}

# in_private_mounts SCRIPT: with $0 as bursar and $1 as the saved report.
in_private_mounts() {
	need root
	unshare --mount true || cannot "needs a mount namespace"
	run unshare --mount bash -c "$1" "$BURSAR" "$SAVED"
}

# bats test_tags=unsanitized
@test "a full disk keeps the old report and leaves no other file, with or without /proc" {
	mkdir disk
	in_private_mounts 'mount -t tmpfs -o size=8k none disk && echo old >disk/r || exit
		"$0" report "$1" --html disk/r
		mount -t tmpfs none /proc && "$0" report "$1" --html disk/r
		"$0" report "$1" --json fits && "$0" report "$1" --json fits
		ls -A disk && cat disk/r'
	[[ ${lines[0]} == *'No space left'* && ${lines[1]} == *'No space left'* ]]
	[[ ${lines[*]:2} == 'r old' ]]
	cmp fits "$SAVED"
}

@test "a file that is mounted into a container is written in place" {
	seq 10000 >outside
	: >inside
	in_private_mounts 'mount --bind outside inside && "$0" report "$1" --json inside'
	cmp outside "$SAVED"
}

@test "KILL in the middle of writing keeps the old report and leaves no other file" {
	need strace
	mkdir out
	echo old >out/r
	run strace -o /dev/null -e trace=write -e inject=write:signal=KILL \
		"$BURSAR" report "$SAVED" --json out/r
	expect_status 137
	[[ $(ls -A out) == r && $(<out/r) == old ]]
}

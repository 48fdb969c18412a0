#!/usr/bin/env bats
# Man pages and completion say what the binary accepts.
load helpers

commands() {
	"$BURSAR" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p'
}

words() {
	tr -s ' \n' '\n' | grep . | sort -u
}

# offers WORD...: what completion offers for the last word of `bursar WORD...`, on one line.
offers() {
	# shellcheck source=../../user/packaging/completion.bash
	source "$ROOT/user/packaging/completion.bash"
	COMP_WORDS=("$BURSAR" "$@")
	COMP_CWORD=$#
	_bursar "$BURSAR" "${COMP_WORDS[-1]#=}" "${COMP_WORDS[-2]}" || true
	echo "${COMPREPLY[*]}"
}

@test "each command has a well-formed man page with every word of its help" {
	need mandoc
	local command page
	mandoc -T lint -W warning "$BUILD"/man/man?/*
	for command in $(commands); do
		page=$(mandoc -T ascii -O width=400 "$BUILD/man/man1/bursar-$command.1" | sed 's/.\x08//g')
		run comm -23 <("$BURSAR" "$command" --help | sed 's/^[A-Z][a-z]*:\( \|$\)//' | words) \
			<(words <<<"$page")
		[[ -z $output ]] || fail "bursar-$command.1 lacks: $output"
		grep -qF "bursar\\-$command\\fR" "$BUILD/man/man1/bursar.1"
	done
	grep -qxF '\fB\&\-\-max\-rss SIZE\fR' "$BUILD/man/man1/bursar-run.1"
}

@test "bursar-json(5) defines every key of the schema" {
	"$BURSAR" report --schema | jq -r 'paths | select(.[0] == "$defs" and length == 4) |
		select(.[2] == "properties") | "\(.[1]) \(.[3])"' | sort >keys
	awk -F '[, ]+' '$1 == ".SS" { count = split($0, objects) }
		$1 == ".B" { for (o = 2; o <= count; o++) for (k = 2; k <= NF; k++) print objects[o], $k }
		' "$BUILD/man/man5/bursar-json.5" | sort >defined
	grep -qx 'culprit cgroup' keys
	run comm -23 keys defined
	[[ -z $output ]] || fail "bursar-json.5 lacks:" "$output"
}

@test "the schema and the manual's tables are those of user/report/fields.txt" {
	make -s -C "$ROOT" report-docs REPORT_DOCS="$PWD"
	diff "$ROOT/docs/report.md" report.md || fail "run 'make report-docs'"
	diff "$ROOT/docs/report.schema.json" report.schema.json || fail "run 'make report-docs'"
	"$BURSAR" report --schema | cmp - report.schema.json
}

@test "completion offers every command, and every option that a command lists" {
	local command option offered
	[[ $(offers '') == "$(commands | xargs) --help --version" ]]
	for command in $(commands); do
		offered=" $(offers "$command" --) "
		for option in $("$BURSAR" "$command" --help | grep -o '^  --[a-z-]\+'); do
			expect_text "$offered" " $option "
		done
	done
	[[ $(offers soak --mark) == --markdown && $(offers run --max-t) == --max-threads ]]
}

@test "completion offers an option's values, and after -- a command" {
	[[ $(offers run --leftovers k) == 'keep kill' ]]
	[[ $(offers run --enforce = r) == report && $(offers run --enforce =) == 'kill report' ]]
	[[ " $(offers run --user roo) " == *' root '* ]]
	[[ $(offers run --quiet --cp) == --cpu ]]
	[[ -z $(offers run --json '') && -z $(offers run -- make --cp) ]]
	[[ $(offers run -- mkfif) == mkfifo* ]]
}

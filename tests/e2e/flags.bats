#!/usr/bin/env bats
# Every command reads its options by the same rules.
load helpers

@test "every command refuses an abbreviation, an unknown option and a missing value" {
	local pair command option
	for pair in run:markdown attach:markdown span:markdown check:markdown baseline:resident \
		soak:iterations census:slowdown top:interval serve:policy report:markdown; do
		command=${pair%:*} option=${pair#*:}
		run -125 "$BURSAR" "$command" "--${option:0:5}" x
		expect_text "$output" "no option --${option:0:5}; did you mean --$option?"
		run -125 "$BURSAR" "$command" "--$option" --help
		expect_text "$output" "--$option needs a value"
	done
	for command in run soak report rules doctor; do
		run -125 "$BURSAR" "$command" --zzz
		expect_text "$output" "no option --zzz; 'bursar $command --help'"
	done
}

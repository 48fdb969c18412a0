#!/usr/bin/env bats
# Budgets where the usual means fail: a breach that no hook judges, a clock that differs from the
# kernel's, a signal that is refused, and a question that the kernel does not answer.
load helpers

# refusing ERRNO ARGUMENT...: runs bursar with every signal that it sends refused, as AppArmor does.
refusing() {
	need root strace
	run --separate-stderr strace -o /dev/null -e trace=pidfd_send_signal \
		-e "inject=pidfd_send_signal:error=$1" "$BURSAR" "${@:2}" --json "$REPORT" 3>&-
}

@test "a member whose signal is refused is reported as a survivor" {
	local error
	start "$ACT" name stubborn mark ready hang
	marked ready
	for error in EPERM EACCES; do
		refusing "$error" attach --pid "$STARTED" --blocked 100ms
		alive "$STARTED"
		expect_status 125
		expect '.verdict == "incomplete"' '.budget.exceeded == "blocked"'
		expect_text "$stderr" "could not be killed" "stubborn ($STARTED)"
	done
}

@test "a running member is killed by the kernel even if bursar's signals are refused" {
	start "$ACT" mark ready loop
	marked ready
	refusing EPERM attach --pid "$STARTED" --wall 200ms
	expect_over wall '.unmeasured == []'
	gone "$STARTED"
}

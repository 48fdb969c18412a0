# For the tests of `bursar serve`. Each has a folder that other users can reach, with the programs.
# shellcheck disable=SC2034,SC2154 # the tests read these variables; helpers.bash sets the others

DEPLOY=$ROOT/user/deploy
ALICE=61001
BOB=61002

set_up_agent() {
	need root
	PLACE=$(mktemp -d)
	chmod 777 "$PLACE"
	cd "$PLACE" || return
	cp "$BURSAR" "$ACT" .
	BURSAR=$PLACE/bursar ACT=$PLACE/act REPORT=$PLACE/report.json LOG=$PLACE/log
	export BURSAR_AGENT=$PLACE/run/agent.sock
	# The agent chooses the hooks; its clients may not.
	FD_SOURCE=${BURSAR_FD_SOURCE:-auto}
	unset BURSAR_FD_SOURCE
	fence
}

clean_up_agent() {
	[[ ${BATS_TEST_COMPLETED:-} || ! -f ${LOG:-} ]] || tail -5 "$LOG" | cut -c -2000
	clean_up
	[[ -z ${PLACE:-} ]] || rm -rf "$PLACE"
}

# policy LINE...: what the next agent reads, or this one on HUP.
policy() {
	printf '%s\n' "$@" >agent.ini
}

# start_agent [OPTION...]: with the capabilities that the systemd unit leaves it. Sets AGENT and URL.
start_agent() {
	local caps options=(--listen 127.0.0.1:0 --fd-source "$FD_SOURCE")
	caps=$(sed -n 's/^CapabilityBoundingSet=//p' "$DEPLOY/bursar.service")
	caps=${caps//CAP_/,+} caps=${caps// /}
	[[ ! -e agent.ini ]] || options+=(--policy agent.ini)
	start setpriv --no-new-privs --bounding-set "-all${caps,,}" --inh-caps -all \
		"$BURSAR" serve "${options[@]}" "$@" >"$LOG"
	AGENT=$STARTED
	await_event ready
	URL=http://$(field_of ready .listen)
}

has_event() {
	[[ -e $LOG ]] && (($(grep -c "\"event\":\"$1\"" "$LOG") >= ${2:-1}))
}

# await_event EVENT [N]: until the log has N such lines (1).
await_event() {
	eventually has_event "$@"
}

field_of() {
	jq -rs "map(select(.event == \"$1\")) | last | $2" "$LOG"
}

# expect_event EVENT CONDITION...: of the last such line of the log.
expect_event() {
	field_of "$1" . >"$PLACE/event"
	REPORT=$PLACE/event expect "${@:2}"
}

# as UID COMMAND...: replaces the calling shell, so use it under start or run.
as() {
	fenced setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
}

# job UID OPTION... -- COMMAND...: as `account`, without privileges.
job() {
	rm -f "$REPORT"
	run --separate-stderr as "$1" "$BURSAR" run --json "$REPORT" "${@:2}" 3>&-
}

start_job() {
	start as "$1" "$BURSAR" run --quiet --json "$REPORT" "${@:2}"
}

# shellcheck disable=SC2120 # only some tests pass options
scrape() {
	curl --silent --fail --noproxy '*' "$@" "$URL/metrics"
}

has_metric() {
	scrape | grep -qxF "$1"
}

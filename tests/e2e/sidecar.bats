#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the programs are jq's; bats sets stderr
load helpers
load agent

PATH=$BUILD/prometheus/usr/bin:$PATH

CONTAINERS=()

setup() {
	set_up_agent
}

teardown() {
	local id
	for id in "${CONTAINERS[@]}"; do
		runc --root "$PLACE/runc" delete --force "$id" 2>/dev/null || true
	done
	clean_up_agent
}

# bundle NAME UID CAPABILITIES FILTER PROGRAM [ARGUMENT...]: a read-only image with the program and
# the host's libraries, and /shared. FILTER is jq's last word on its configuration.
bundle() {
	local root=$PLACE/$1/rootfs folder
	need runc
	mkdir -p "$root" shared
	chmod 777 shared
	cp "$5" "$root"
	for folder in lib lib64; do
		ln -s "usr/$folder" "$root/$folder"
	done
	runc spec --bundle "$1"
	jq --arg uid "$2" --arg caps "$3" --arg shared "$PLACE/shared" '
		($caps | [scan("[A-Z_]+") | "CAP_" + .]) as $caps |
		.process += {terminal: false, user: {uid: ($uid | tonumber), gid: ($uid | tonumber)},
			cwd: "/shared", args: $ARGS.positional, rlimits: [],
			capabilities: {bounding: $caps, effective: $caps, permitted: $caps}} |
		.linux.namespaces += [{type: "cgroup"}] |
		.mounts += [{destination: "/usr", source: "/usr", options: ["bind", "ro"]},
			{destination: "/shared", source: $shared, options: ["bind"]}] | '"$4" \
		"$1/config.json" --args -- "/${5##*/}" "${@:6}" >config
	mv config "$1/config.json"
}

# start_container NAME: sets STARTED to runc, which ends with the container's status.
start_container() {
	CONTAINERS+=("bursar-test-$$-$1-${#CONTAINERS[@]}")
	start runc --root "$PLACE/runc" run --bundle "$1" --pid-file "$PLACE/$1.pid" "${CONTAINERS[-1]}"
}

# image NAME MANIFEST FILTER ARGUMENT...: a bundle with what the Containerfile's image has, the
# static binary alone, and with the manifest's capabilities.
image() {
	bundle "$1" 0 "$(sed -n 's/^ *add: //p' "$DEPLOY/$2")" \
		"del(.mounts[] | select(.destination == \"/usr\")) | $3" "$BUILD/static/bursar" "${@:4}"
}

# start_pod: sets IN_POD to a filter that puts a bundle in the pod's PID namespace.
start_pod() {
	bundle pause 65535 '' . "$ACT" name pause hang
	start_container pause
	eventually test -s pause.pid
	IN_POD="(.linux.namespaces[] | select(.type == \"pid\")).path = \"/proc/$(<pause.pid)/ns/pid\""
}

@test "a sidecar container finds its neighbour's leak with the stack, and enforces its budget" {
	local app
	start_pod
	cp "$ACT" my-server
	bundle app 1000 '' "$IN_POD" my-server open 4 await leak open 5 await spin loop
	policy '[watch app]' 'command = my-server' 'warm-up = 200ms' 'every = 100ms' 'settle = 0' \
		'cpu = 500ms' 'enforce = kill'
	mv agent.ini shared
	image sidecar sidecar.yaml "$IN_POD" serve --sidecar --policy agent.ini
	start_container sidecar >"$LOG"
	await_event ready
	start_container app
	app=$STARTED
	await_event baseline
	touch shared/leak
	eventually grep -q '"counts":{"fds":5' "$LOG"
	expect_event growth '.watch == "app" and .command == "my-server"' '.leaks.fds | length == 1' \
		'.leaks.fds[0] | .count == 5 and .path == "/dev/null"' \
		'any(.leaks.fds[0].stack[]; .function == "step_open" and (.file | endswith("act.c")))'

	touch shared/spin
	finish "$app"
	expect_status 137
	await_event verdict
	expect_event breach '.budget.exceeded == "cpu"' '.budget.by | calls("step_loop")'
	expect_event verdict '.end == "killed"' '.cpu_ns | within(ms(500); ms(500) + slack)'

	# Restarted, it has a new cgroup and a new budget.
	start_container app
	finish "$STARTED"
	expect_status 137
	await_event verdict 2
	expect_event verdict '.end == "killed"' '.cpu_ns | within(ms(500); ms(500) + slack)'
	alive "$(<pause.pid)"
}

@test "with no policy a sidecar watches each other container of its pod, and not itself" {
	start_pod
	bundle app 1000 '' "$IN_POD" "$ACT" name app mark in hang
	start_container app
	marked shared/in
	image sidecar sidecar.yaml "$IN_POD" serve --sidecar
	start_container sidecar >"$LOG"
	await_event adopted 2
	kill -TERM "$(<sidecar.pid)"
	finish "$STARTED"
	expect_status 0
	[[ $(jq -r 'select(.event == "adopted") | .command' "$LOG" | sort | xargs) == 'app pause' ]]
	alive "$(<app.pid)"
}

@test "run works in a read-only container with CAP_BPF, CAP_PERFMON and CAP_KILL alone" {
	bundle job 0 'BPF PERFMON KILL' '.mounts[-1].options += ["ro"]' \
		"$BURSAR" run --cpu 200ms --json - -- /shared/act daemon [ hang ] loop
	cp "$ACT" shared
	start_container job >"$REPORT"
	finish "$STARTED"
	expect_over cpu '.cpu_ns | within(ms(200); ms(200) + slack)' '.budget.by | calls("step_loop")'
}

@test "in the DaemonSet's container the agent watches a container and serves a job on the host" {
	policy '[watch containers]' "cgroup = bursar-test-$$-app-*" 'warm-up = 0' 'every = 100ms' 'settle = 0'
	bundle app 1000 '' . "$ACT" await leak thread 2 [ hang ] hang
	mv agent.ini shared
	image agent daemonset.yaml 'del(.linux.namespaces[] | select(.type == "pid"))' \
		serve --take-over --policy agent.ini --socket /shared/agent.sock
	start_container app
	start_container agent >"$LOG"
	await_event baseline
	touch shared/leak
	await_event growth
	expect_event growth '.leaks.threads[0] | calls("step_thread")'
	BURSAR_AGENT=$PLACE/shared/agent.sock job "$ALICE" --cpu 100ms -- "$ACT" loop
	expect_over cpu '.budget.by | calls("step_loop")'
}

# watch_fence LINE...: a sidecar with one watch, on the cgroup that `fenced` starts things in.
watch_fence() {
	policy '[watch app]' "cgroup = ${FENCE##*/}" 'every = 100ms' "$@"
	start_agent --sidecar
}

# bats test_tags=vm
@test "growth is what outlasts the settle time, beyond each process's own warm baseline" {
	start fenced "$ACT" open 3 thread 1 [ hang ] mark in await go \
		fork 1 [ open 7 thread 2 [ hang ] hang ] zombie open 2 thread 1 [ hang ] \
		thread 3 [ sleep 20 ] hang >/dev/null
	marked in
	watch_fence "warm-up = ${IN_GUEST:+1}0.5s" 'settle = 300ms'
	await_event baseline
	touch go
	eventually grep -q '"counts":{"fds":2,"threads":1,"procs":2,"maps":0}' "$LOG"
	expect_event growth '.leaks.fds[0] | calls("step_open")' \
		'[.leaks.procs[].state] | sort == ["alive", "zombie"]'
}

@test "the pieces of an old shared mapping are not growth, and a new mapping is" {
	start fenced "$WORKLOADS/holder" split >said
	local app=$STARTED
	marked said
	watch_fence 'leaks = maps' 'warm-up = 0' 'settle = 0'
	await_event baseline
	kill -USR1 "$app"
	eventually grep -q '"bytes":81920' "$LOG"
	[[ $(jq -c 'select(.event == "growth").counts' "$LOG") == '{"maps":1}' ]]
}

# bats test_tags=vm
@test "a mapping of a file with an old one's inode number, on another device, is growth" {
	mkdir one other
	start fenced unshare --mount sh -ec 'mount -t tmpfs none one; mount -t tmpfs none other
		touch one/file other/file; stat -c %i one/file other/file >inodes
		exec "$0" twins' "$WORKLOADS/holder" >said
	local app=$STARTED
	marked said
	[[ $(uniq inodes | wc -l) == 1 ]]
	watch_fence 'leaks = maps' 'warm-up = 0' 'settle = 0'
	await_event baseline
	kill -USR1 "$app"
	await_event growth
	expect_event growth '.counts == {maps: 1}' '.leaks.maps[0].path | endswith("/other/file")'
}

@test "a watch only reports a breach unless told to kill, and stopping the sidecar only detaches" {
	start fenced "$ACT" open 20 mark in hang
	local app=$STARTED
	marked in
	watch_fence 'max-fds = 10'
	await_event breach
	expect_event breach '.budget | .exceeded == "fds" and .enforce == "report"'
	kill -HUP "$AGENT"
	await_event reloaded
	policy '[watch app]' "cgroup = ${FENCE##*/}" 'max-fds = 100' 'enforce = kill'
	kill -HUP "$AGENT"
	await_event adopted 2
	kill -TERM "$AGENT"
	finish "$AGENT"
	expect_status 0
	[[ $(jq -r 'select(.event == "verdict") | .end + " " + .verdict' "$LOG") == \
		$'detached over_budget\ndetached ok' ]]
	alive "$app"
}

# bats test_tags=vm
@test "a watch that kills ends its own cgroup's processes, and no others" {
	start "$ACT" hang
	local bystander=$STARTED
	start fenced "$ACT" daemon [ hang ] await go loop
	watch_fence 'cpu = 100ms' 'enforce = kill'
	await_event adopted
	touch go
	eventually no_survivors
	await_event verdict
	expect_event verdict '.end == "killed"' '.cpu_ns | at_least(ms(100))'
	alive "$bystander"
}

prometheus_says() {
	[[ $(curl -sG --noproxy '*' "$PROMETHEUS/api/v1/query" --data-urlencode "query=$1" |
		jq -r '.data.result[0].value[1]') == "$2" ]]
}

@test "Prometheus scrapes the metrics, and promtool accepts them" {
	need curl prometheus promtool
	start fenced "$ACT" name 'a"b\c' close open 9 fork 2 [ hang ] mark in hang
	marked in
	policy '[watch app]' "cgroup = ${FENCE##*/}" '[watch typo]' 'command = no-such-thing'
	start_agent
	await_event adopted
	printf '%s\n' 'global: {scrape_interval: 200ms, scrape_timeout: 200ms}' \
		"rule_files: [$DEPLOY/alerts.yaml]" \
		"scrape_configs: [{job_name: bursar, static_configs: [{targets: ['${URL#*//}']}]}]" >prom.yaml
	start prometheus --config.file prom.yaml --storage.tsdb.path data \
		--web.listen-address 127.0.0.1:0 --scrape.discovery-reload-interval 100ms 2>prom.log
	FENCE='' job "$ALICE" -- false
	scrape | promtool check metrics
	[[ $(scrape -H 'Accept: application/openmetrics-text' | tail -1) == '# EOF' ]]
	[[ $(curl -s --noproxy '*' "$URL/healthz") == ok ]]
	eventually grep -q 'Listening on' prom.log
	PROMETHEUS=http://$(sed -n 's/.*Listening on" address=//p' prom.log)
	eventually prometheus_says 'bursar_job_verdicts_total{verdict="failed"}' 1
	prometheus_says 'bursar_watch_fds{watch="app",command="a\"b\\c"}' 36
	prometheus_says 'bursar_watch_processes{watch="app"}' 3
	prometheus_says 'bursar_watch_accounts{watch="typo"}' 0
	prometheus_says 'sum(bursar_lost_events_total)' 0
}

@test "the alert rules pass their tests, and use only metrics that exist" {
	need curl promtool
	local name page
	promtool test rules "$ROOT/tests/data/alerts_test.yaml"
	watch_fence
	page=$(scrape)
	while read -r name; do
		expect_text "$page" "# TYPE $name "
	done < <(grep -o 'bursar_[a-z_]*' "$DEPLOY/alerts.yaml")
}

@test "systemd accepts the unit" {
	need systemd-analyze
	sed "s|/usr/local/bin/bursar|$BURSAR|" "$DEPLOY/bursar.service" >bursar.service
	run systemd-analyze verify --man=no ./bursar.service
	[[ $status == 0 && $output != *bursar* ]] || fail "$output"
}

@test "the policies in the manifests and the example are accepted" {
	local file
	cp "$DEPLOY/agent.ini" example.ini
	for file in sidecar daemonset; do
		sed -n '/agent.ini: |/,/^---/s/^    //p' "$DEPLOY/$file.yaml" >"$file.ini"
	done
	for file in example sidecar daemonset; do
		"$BURSAR" serve --check --policy "$file.ini"
	done
	policy '[watch app]' 'cpu = 1s'
	run "$BURSAR" serve --check --policy agent.ini
	expect_status 125
	expect_text "$output" 'agent.ini:1: say what to watch'
}

@test "a watch knows a server by its path after it has changed its title" {
	cp "$ACT" linked
	ln -s linked server
	cp "$ACT" web
	start bash -c 'exec -a "$PWD/server 127.0.0.1:6379" ./server hang'
	start bash -c 'exec -a "web: master process" ./web hang'
	policy '[watch server]' "command = $PLACE/server" '[watch web]' "command = $PLACE/web"
	start_agent --sidecar
	await_event adopted 2
	[[ $(jq -r 'select(.event == "adopted") | .watch + "=" + .command' "$LOG" | sort | xargs) == 'server=server web=web' ]]
}

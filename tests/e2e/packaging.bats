#!/usr/bin/env bats
# What a user installs: each form does the main job, away from the checkout.
load helpers

in_checkout() {
	env -u MAKEFLAGS make -s -C "$ROOT" BUILD="$(realpath --relative-base "$ROOT" "$BUILD")" "$@"
}

# does_the_job BURSAR: it stops a runaway, and finds a leak with its stack.
does_the_job() {
	cp "$ACT" "$WORKLOADS/leaky" .
	BURSAR=$1 account --cpu 50ms -- ./act loop
	expect_over cpu '.cpu_ns | at_least(ms(50))'
	BURSAR=$1 account --leaks -- ./leaky spawn
	expect_status 123
	expect '.leaks.fds | length == 60' '.leaks.fds[] | calls("main")'
}

# act_step OPTIONS COMMANDS: the action's main step, as a runner starts it.
act_step() {
	need root sudo
	# shellcheck disable=SC2034 # expect reads it
	REPORT=$PWD/out/report.json
	: >outputs
	: >summary
	INPUT_OPTIONS=$1 INPUT_RUN=$2 INPUT_REPORTS=out INPUT_DIRECTORY=. GITHUB_ACTIONS=true \
		GITHUB_WORKSPACE=$ROOT GITHUB_OUTPUT=$PWD/outputs GITHUB_STEP_SUMMARY=$PWD/summary \
		RUNNER_TEMP=$PWD PATH=$BUILD:$PATH \
		run --separate-stderr "$ROOT/user/packaging/action/run" 3>&-
}

@test "make install puts everything under DESTDIR, and make uninstall takes just that away" {
	local to=("DESTDIR=$PWD/a stage" PREFIX=/opt/b) prefix="a stage/opt/b" file
	mkdir -p "$prefix/bin"
	touch "$prefix/bin/other"
	(umask 077 && in_checkout install "${to[@]}")
	for file in bin/bursar include/bursar.h lib/libbursar.{a,so,so.0} share/doc/bursar/LICENSE \
		share/man/man1/bursar{,-run}.1 share/man/man5/bursar-json.5 \
		share/bash-completion/completions/bursar share/doc/bursar/examples/gitlab-ci.yml; do
		[[ -s $prefix/$file ]] || fail "no $file"
	done
	grep -x 'libdir=/opt/b/lib' "$prefix/lib/pkgconfig/bursar.pc"
	grep '^ExecStart=/opt/b/bin/bursar ' "$prefix"/lib/systemd/system/bursar.service
	[[ -z $(find "a stage" ! -perm -004) ]]

	in_checkout uninstall "${to[@]}"
	[[ $(find "a stage" ! -type d) == "$prefix/bin/other" && ! -e $prefix/share/doc/bursar ]]
}

@test "a clone of a git URL installs, does the job, and links a program through pkg-config" {
	need root git
	git init -q --bare origin
	git --git-dir origin --work-tree "$ROOT" add --all
	git --git-dir origin --work-tree "$ROOT" -c user.name=test -c user.email=test@example.org \
		commit -q -m 'The tree under test'
	git clone -q "file://$PWD/origin" clone
	env -u MAKEFLAGS -u BUILD CFLAGS=-O0 make -s -C clone -j"$(nproc)" install PREFIX="$PWD/bursar"
	rm -rf clone
	does_the_job "$PWD/bursar/bin/bursar"

	local flags
	read -ra flags < <(PKG_CONFIG_PATH=bursar/lib/pkgconfig pkg-config --cflags --libs bursar)
	cc -D_GNU_SOURCE -o soaked "$ROOT/tests/workloads/soaked.c" "${flags[@]}"
	LD_LIBRARY_PATH=bursar/lib ldd soaked | grep 'libbursar.so.0 => bursar/lib/'
}

@test "the .deb installs under a private root, does the job, and is purged without a trace" {
	need root dpkg dpkg-shlibdeps
	in_checkout deb
	local dpkg=(dpkg --root "$PWD/root" --log /dev/null) version
	version=$("$BURSAR" --version)
	# With the host's list of packages, dpkg checks the dependencies.
	mkdir -p root/var/lib/dpkg/{info,updates}
	cp /var/lib/dpkg/status root/var/lib/dpkg
	cp /var/lib/dpkg/info/format root/var/lib/dpkg/info
	"${dpkg[@]}" --install "$BUILD/bursar_${version#* }_$(dpkg --print-architecture).deb" 2>log ||
		fail "$(tail log)"
	expect_text "$("${dpkg[@]}" --status bursar)" 'install ok installed' libbpf libdw
	[[ -s root/usr/share/doc/bursar/copyright && -s root/usr/share/man/man1/bursar-run.1.gz ]]
	[[ -s root/usr/share/man/man1/bursar-serve.1.gz && -s root/usr/share/doc/bursar/examples/agent.ini ]]
	grep -x 'ExecStart=/usr/bin/bursar serve' root/usr/lib/systemd/system/bursar.service
	does_the_job "$PWD/root/usr/bin/bursar"

	"${dpkg[@]}" --purge bursar 2>log
	[[ ! -e root/usr ]]
}

@test "the static binary does the job, also in a root that has no library" {
	need root unshare
	cp "$BUILD/static/bursar" .
	does_the_job "$PWD/bursar"

	mkdir -p root/{etc,proc,sys}
	cp bursar root
	echo 'ci:x:4321:4321::/:/bin/sh' >root/etc/passwd
	printf '%s: systemd files\n' passwd group >root/etc/nsswitch.conf
	chmod -R a+rX root
	run unshare --mount sh -c 'mount --rbind /proc root/proc && mount --rbind /sys root/sys &&
		exec chroot root /bursar run --user ci --cpu 10s --json /report -- /bursar --version'
	REPORT=root/report expect_ok '.cpu_ns > 0'
}

# `make test-image` runs this script with a real builder.
@test "the action builds only what its cache lacks, and says so when the builder fails" {
	local install=$ROOT/user/packaging/action/install
	export RUNNER_TEMP="$PWD/a temp" GITHUB_PATH=path
	INPUT_BUILDER=false run "$install"
	expect_status 125
	expect_text "$output" "::error::bursar: 'false' could not build it"
	[[ ! -e path ]]

	INPUT_BUILDER=echo INPUT_BUILD_BASE=mine run "$install"
	expect_text "$output" '--build-arg BASE=mine' "dest=$RUNNER_TEMP/bursar-image "
	INPUT_BUILDER=echo INPUT_BUILD_BASE='' run "$install"
	[[ $output == build* && $output != *BASE* ]]

	rm path
	install -D "$BURSAR" "$RUNNER_TEMP/bursar-image/usr/bin/bursar"
	INPUT_BUILDER=false "$install"
	cmp "$(<path)/bursar" "$BURSAR"
}

@test "the action's cache key follows the base and every source of the binary, and nothing else" {
	local key=tree/user/packaging/action/cache-key file
	mkdir tree
	cp -r "$ROOT"/{Makefile,bpf,docs,tests,user,vmlinux} tree
	"$key" >keys
	echo >>tree/docs/ci.md
	[[ $("$key") == "$(<keys)" ]]

	INPUT_BUILD_BASE=mine "$key" >>keys
	for file in Makefile bpf/types.h docs/report.schema.json tests/deps/build.txt \
		user/cli/main.c user/deploy/Containerfile vmlinux/vmlinux.h; do
		echo >>"tree/$file"
		"$key" >>keys
	done
	[[ -z $(sort keys | uniq -d) ]]
}

@test "the action runs a step with its environment whole, and gives the verdict and reports" {
	# shellcheck disable=SC2016 # the step expands these
	PYTHONPATH=$'a "b"\nc' act_step $'--cpu 10s\r\n--ignore "kind=file path=*.log"' \
		'printf %s "$PYTHONPATH|$PATH|${BASH_ENV:-}" >seen'
	expect_ok '.budget.limits.cpu == ms(10000)'
	[[ $(<seen) == $'a "b"\nc'"|$BUILD:$PATH|" && $(<outputs) == verdict=ok ]]

	act_step --leaks "$WORKLOADS/leaky spawn"
	expect_status 123
	[[ $(<outputs) == verdict=leak && -s out/report.html && -s out/report.xml ]]
	# shellcheck disable=SC2154 # bats sets it
	expect_text "$stderr" '::error file=tests/workloads/leaky.c,line='
	expect_text "$(<summary)" 'leaks found'

	act_step '' 'false | true; touch reached'
	expect_status 1
	[[ ! -e reached && -z $(compgen -G 'tmp.*') ]]
}

@test "the action compares a run with those of main, and only warns while it has too few" {
	local run
	export INPUT_COMPARE_WITH=main INPUT_COMPARE_OPTIONS='--measures "procs"'
	for run in 1 2 3; do
		act_step '' "$ACT"
		expect_status 0
		expect_text "$stderr$(<outputs)" '::warning::' comparison=too_little_data
		mkdir -p main
		cp -r out "main/$run"
	done
	act_step '' "$ACT"
	expect_status 0
	expect_text "$(<outputs)" comparison=ok
	act_step '' "$ACT fork 3 [ ] wait"
	expect_status 123
	expect_text "$(<outputs)$(<summary)" comparison=heavier '| processes started |'
	INPUT_COMPARE_OPTIONS=--wrong act_step '' "$ACT"
	expect_status 125
}

@test "the action refuses bad inputs, and leaves no earlier verdict standing" {
	mkdir out
	echo '{"verdict": "ok"}' >out/report.json
	act_step '--cpu soon' 'touch ran'
	expect_status 125
	[[ $(<outputs) == verdict=incomplete ]]
	act_step "--ignore 'open" 'touch ran'
	expect_status 125
	expect_text "$stderr" 'unmatched quote'
	act_step '' ' '
	expect_status 125
	[[ ! -e ran ]]
}

@test "the GitLab example's script runs, and writes the artifacts that it lists" {
	need root
	local example=$ROOT/user/packaging/gitlab-ci.yml
	printf 'check:\n\ttrue\n' >Makefile
	PATH=$BUILD:$PATH env -u MAKEFLAGS sh -c "$(sed -n '/bursar run/,/-- make/p' "$example" | xargs)"
	diff <(ls bursar.*) <(sed -n '/artifacts:/,$p' "$example" | grep -o 'bursar\.[a-z]*' | sort)
}

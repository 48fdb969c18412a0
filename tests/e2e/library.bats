#!/usr/bin/env bats
# libbursar as a package: installed, found by pkg-config, and linked both ways.
load helpers

setup_file() {
	MAKEFLAGS='' make -s -C "$ROOT" install-lib BUILD="$(realpath --relative-base "$ROOT" "$BUILD")" \
		PREFIX="$BATS_FILE_TMPDIR"
	export PKG_CONFIG_PATH=$BATS_FILE_TMPDIR/lib/pkgconfig LD_LIBRARY_PATH=$BATS_FILE_TMPDIR/lib
}

@test "the library needs only libc, and shows only its versioned API" {
	local library=$BATS_FILE_TMPDIR/lib/libbursar declared
	declared=$(grep -oP '^\w[\w ]* \**\Kbursar_\w+(?=\()' "$ROOT/user/lib/bursar.h" | sort)
	[[ $(nm -D --defined-only "$library.so" | sed -n 's/.* T \(.*\)@@BURSAR_.*/\1/p' | sort) == "$declared" ]]
	[[ $(nm -g --defined-only "$library.a" | awk 'NF == 3 { print $3 }' | sort) == "$declared" ]]
	[[ $(objdump -p "$library.so" | awk '/NEEDED|SONAME/ && !/ld-linux/ { print $2 }' | xargs) == 'libc.so.6 libbursar.so.0' ]]
}

@test "a program links against it, shared and static, and the header is plain C99" {
	local flags
	read -ra flags < <(pkg-config --cflags --libs --static bursar)
	echo '#include <bursar.h>' | cc -std=c99 -pedantic -Werror -fsyntax-only -xc - "${flags[0]}"
	for way in -pie -static; do
		cc -D_GNU_SOURCE "$way" -o soaked "$ROOT/tests/workloads/soaked.c" "${flags[@]}"
		run "$BURSAR" soak -- ./soaked 100 objects
		expect_status 123
	done
}

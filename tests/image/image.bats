#!/usr/bin/env bats
# The image that tests/image/build has made, and the action that makes one like it.
load ../e2e/helpers

export CONTAINERS_STORAGE_CONF=$BUILD/image/storage.conf

teardown() {
	[[ -z ${CONTAINER:-} ]] || buildah rm "$CONTAINER"
	clean_up
}

# in_image ARGUMENT...: runs the image's entry point under runc, with the sidecar's capabilities.
# buildah's seccomp profile allows bpf() only to a container that also has CAP_SYS_ADMIN.
in_image() {
	local entry capabilities
	CONTAINER=${CONTAINER:-$(buildah from --pull-never localhost/bursar)}
	entry=$(buildah inspect --format '{{index .OCIv1.Config.Entrypoint 0}}' "$CONTAINER")
	capabilities=$(sed -n 's/^ *add: //p' "$ROOT/user/deploy/sidecar.yaml" | tr -d '[] ')
	run buildah run --runtime runc --network none --cap-add "CAP_${capabilities//,/,CAP_}" \
		--cap-add CAP_SYS_ADMIN "$CONTAINER" -- "$entry" "$@" 3>&-
}

@test "doctor passes in the image" {
	need root buildah runc
	in_image doctor
	expect_status 0
	expect_text "$output" 'ok    BPF programs'
}

@test "actionlint passes a workflow that uses the action" {
	need git micromamba
	micromamba create -q -y -p "$PWD/tools" -c conda-forge actionlint
	git init -q
	ln -s "$ROOT" bursar
	install -D -t .github/workflows "$ROOT/tests/image/workflow.yml"
	tools/bin/actionlint

	sed -i 's/builder:/bilder:/' .github/workflows/workflow.yml
	run tools/bin/actionlint
	expect_text "$output" 'input "bilder" is not defined'
}

# For the tests of `make test-runtimes`.

# conda_env NAME PACKAGE...: prints the folder of that environment, which is made at its first use.
conda_env() {
	local folder=${CONDA_ENVS:-$BUILD/conda}/$1
	if [[ ! -s $folder/conda-meta/history ]]; then
		micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "${@:2}" >&2 ||
			return
	fi
	printf '%s\n' "$folder"
}

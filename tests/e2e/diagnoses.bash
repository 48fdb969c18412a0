# For diagnoses.bats, in a guest with the disks of tests/diagnoses.mk and either version of cgroups.
# shellcheck disable=SC2034 # the tests read these variables
STRAIN=$WORKLOADS/strain
JOB_MS=1000
PAGING_MS=2500 # long enough to read a file twice
FILES=/mnt # on SLOW
SLOW=nvme0n1
PAGING=nvme0n2
SWAP=nvme0n3
if [[ -d /sys/fs/cgroup/memory ]]; then
	TREES=(/sys/fs/cgroup/{cpu,memory,blkio})
	MEMORY_MAX=memory.limit_in_bytes MEMORY_USED=memory.usage_in_bytes
else
	TREES=(/sys/fs/cgroup{,,})
	MEMORY_MAX=memory.max MEMORY_USED=memory.current
fi

is_v1() {
	[[ $MEMORY_MAX != memory.max ]]
}

prepare_guest() {
	[[ ${IN_GUEST:-} && -b /dev/$SWAP ]] || cannot "needs a guest with disks"
	/usr/sbin/mke2fs -qF -t ext4 -b 4096 -N 128 -J size=4 -E nodiscard,assume_storage_prezeroed=1 "/dev/$SLOW" 2>/dev/null
	mkdir -p "$FILES"
	mount -t ext4 -o noinit_itable "/dev/$SLOW" "$FILES"
	dd if=/dev/zero of="$FILES/data" bs=1M count=1 conv=fsync 2>/dev/null
	mkswap "/dev/$SWAP" >/dev/null
	is_v1 || echo +io >/sys/fs/cgroup/cgroup.subtree_control
}

# group NAME...: makes each cgroup under all three controllers.
group() {
	local name tree
	for name; do
		is_v1 || [[ $name != */* ]] ||
			echo '+cpu +memory +io' >"/sys/fs/cgroup/${name%/*}/cgroup.subtree_control"
		for tree in "${TREES[@]}"; do
			[[ ! -d $tree/$name ]] || continue
			mkdir "$tree/$name"
			CGROUPS+=("$tree/$name")
		done
	done
}

# limit_memory NAME MIB
limit_memory() {
	echo "$2M" >"${TREES[1]}/$1/$MEMORY_MAX"
}

# limit_cpu NAME PERCENT
limit_cpu() {
	if is_v1; then
		echo "${2}000" >"${TREES[0]}/$1/cpu.cfs_quota_us"
	else
		echo "${2}000" >"${TREES[0]}/$1/cpu.max"
	fi
}

# limit_disk NAME DISK IOPS
limit_disk() {
	local device
	read -r device <"/sys/block/$2/dev"
	if is_v1; then
		echo "$device $3" >"${TREES[2]}/$1/blkio.throttle.read_iops_device"
		echo "$device $3" >"${TREES[2]}/$1/blkio.throttle.write_iops_device"
	else
		echo "$device riops=$3 wiops=$3" >"${TREES[2]}/$1/io.max"
	fi
}

# within NAME: sets WITHIN to a prefix that runs a command in that cgroup.
within() {
	# shellcheck disable=SC2016 # that shell expands them
	WITHIN=(sh -c 'for tree in $0; do echo 0 >"$tree/cgroup.procs"; done; exec "$@"' "${TREES[*]/%//$1}")
}

# neighbour NAME CGROUP STEP...: starts it, and waits until it reaches its last step or `mark ready`.
neighbour() {
	local steps=("${@:3}")
	[[ $* == *'mark ready'* ]] || steps=(mark ready "${steps[@]}")
	group "$2"
	within "$2"
	rm -f ready
	start "${WITHIN[@]}" "$STRAIN" name "$1" "${steps[@]}"
	marked ready
}

# job [OPTION... --] STEP...: accounts for those steps, in the cgroup $JOB.
job() {
	local options=()
	while [[ " $* " == *' -- '* ]]; do
		[[ $1 == -- ]] || options+=("$1")
		shift
	done
	within "${JOB:-job}"
	account --track cpu "${options[@]}" -- "${WITHIN[@]}" "$STRAIN" for "$JOB_MS" "$@"
}

# diagnosed KIND CONDITION...: the summary has that diagnosis and no other.
# shellcheck disable=SC2154 # bats sets stderr
diagnosed() {
	local told=()
	[[ $stderr != *@(Starved, not slow|Short of CPU|More threads than CPUs):* ]] || told+=(cpu)
	[[ $stderr != *'Short of memory:'* ]] || told+=(memory)
	[[ $stderr != *'Waiting for the disk:'* ]] || told+=(disk)
	[[ $stderr != *'Out of memory:'* ]] || told+=(oom)
	[[ -z ${SHOW_SUMMARIES:-} ]] || echo "$stderr" >&3
	[[ ${told[*]:-nothing} == "$1" ]] || fail "expected $1, but was told: ${told[*]}" "$stderr" || return
	(($# == 1)) || expect "${@:2}"
}

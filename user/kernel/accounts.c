#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/error.h"
#include "kernel/counters.h"
#include "kernel/enforcement.h"
#include "kernel/internal.h"
#include "kernel/members.h"

#define READ_TRIES 100000

struct account account_copy(const struct engine *engine, uint32_t slot)
{
	return engine->accounts[slot];
}

struct account_status account_status(const struct engine *engine, uint32_t slot)
{
	const struct account *account = &engine->accounts[slot];
	const struct level *procs = &account->levels[LEVEL_PROCS];
	struct account_status status = {
		.parent = account->parent,
		.serial = account->serial,
		.flags = account->flags,
		.budgeted_cpu_ns = MAX(budgeted_cpu_ns(account), 0),
		.procs = tally_of(procs->tally, procs->peak),
		.kill_at = __atomic_load_n(&account->kill_at, __ATOMIC_ACQUIRE),
		.exceeded = account->exceeded,
		.touched_bytes = account->touched_bytes,
		.memory_peak = account->memory_peak,
		.lost_memory_file = account->lost_memory_file,
		.written_bytes = account_written(account),
	};

	status.first_signal = (int)account->first_signal;
	memcpy(status.lost, account->lost, sizeof(status.lost));
	if (__atomic_load_n(&account->breach.at, __ATOMIC_ACQUIRE))
		status.breach = account->breach;
	return status;
}

void account_skip_stacks(struct engine *engine, uint32_t slot, uint64_t exe)
{
	__u64 *ways = engine->accounts[slot].unjudged[exe % UNJUDGED_SETS];
	int way = 0;

	/* The one that ran longest ago makes room. */
	while (way < UNJUDGED_WAYS - 1 && ways[way] != exe)
		way++;
	for (; way > 0; way--)
		__atomic_store_n(&ways[way], ways[way - 1], __ATOMIC_RELAXED);
	__atomic_store_n(&ways[0], exe, __ATOMIC_RELAXED);
}

bool account_within(const struct engine *engine, uint32_t slot, uint32_t ancestor)
{
	for (; slot; slot = engine->accounts[slot].parent)
		if (slot == ancestor)
			return true;
	return false;
}

static uint32_t nearest_open(const struct engine *engine, uint32_t slot)
{
	while (slot && engine->slots[slot].use != SLOT_OPEN)
		slot = engine->accounts[slot].parent;
	return slot;
}

/* What is counted below is counted above too, so no count moves. */
static void pass_up(struct engine *engine, __u32 *account, uint64_t now)
{
	uint32_t old = *account;

	if (engine->slots[old].use != SLOT_RETIRED)
		return;
	__sync_val_compare_and_swap(account, old, nearest_open(engine, old));
	engine->slots[old].retired_at = now;
}

/* Takes what refers to retired accounts out of them: all, or at least what is in `slot`. */
static void vacate(struct engine *engine, uint32_t slot, uint64_t now)
{
	for_each_thread_in(thread, engine, slot)
		pass_up(engine, &engine->threads[thread->slot].account, now);
	if (!account_had_procs(engine, slot))
		return;
	for_each_proc_in(proc, engine, slot)
		pass_up(engine, &engine->procs[proc->slot].account, now);
	for (uint32_t i = pool_used(engine, POOL_TABLES); i > 0; i--)
		if (engine->tables[i].files)
			pass_up(engine, &engine->tables[i].account, now);
}

/*
 * A hook may have read a slot's number just before it was retired, and may even have passed it to a
 * child. So a slot is free only after a second sweep has found nothing in it.
 */
static void reclaim(struct engine *engine)
{
	uint64_t now = now_ns();

	engine_drain_all(engine, now);
	vacate(engine, 0, now);
	for (uint32_t i = 1; i <= engine->slots_used; i++) {
		for (uint32_t at = i; at; at = engine->accounts[at].parent) {
			struct slot *slot = &engine->slots[at];

			if (slot->use != SLOT_RETIRED || slot->retired_at == now ||
			    slot->children || engine->accounts[at].states)
				break;
			slot->use = SLOT_FREE;
			engine->slots_held--;
			engine->quota_users[engine->accounts[at].quota].accounts--;
			engine->slots[engine->accounts[at].parent].children--;
		}
	}
}

/*
 * A user gets another account only while holding fewer than are free. The operator's accounts for
 * that user's processes may go further, so that a user who is at the limit still gets them.
 */
static int check_share(struct engine *engine, uint32_t quota, uid_t owner)
{
	const struct quota_user *user = &engine->quota_users[quota];
	unsigned factor = owner == ANY_OWNER ? 3 : 1;

	for (bool reclaimed = false;
	     quota && user->accounts >= factor * (engine->setup.accounts - engine->slots_held);
	     reclaimed = true) {
		if (reclaimed)
			return fail(
				ENOSPC,
				"this user's jobs and spans hold their whole share of accounts, "
				"which is %u now",
				user->accounts);
		reclaim(engine);
	}
	return 0;
}

/* Goes round the slots, so that each rests for as long as can be. */
static uint32_t find_free_slot(struct engine *engine)
{
	uint32_t count = engine->setup.accounts;

	for (uint32_t tried = 0; tried < 2 * count; tried++) {
		uint32_t slot = engine->next_slot++ % count + 1;

		if (tried == count)
			reclaim(engine);
		if (engine->slots[slot].use == SLOT_FREE)
			return slot;
	}
	return 0;
}

static void drop_hooks(struct engine *engine, struct slot *slot)
{
	for (int set = 0; set < HOOK_SET_COUNT; set++)
		if (slot->hook_sets & 1U << set)
			hooks_drop(engine, set);
	slot->hook_sets = 0;
}

static int hold_hooks(struct engine *engine, struct slot *slot, enum hook_set set)
{
	int error = slot->hook_sets & 1U << set ? 0 : hooks_hold(engine, set);

	if (!error)
		slot->hook_sets |= 1U << set;
	return error;
}

static int hold_hooks_for(struct engine *engine, struct slot *slot, uint32_t flags)
{
	const bool needs[HOOK_SET_COUNT] = {
		[HOOKS_FDS] = flags & ACCOUNT_FDS,
		[HOOKS_EXIT_MAPPINGS] = flags & LEAK_MAPS && !engine->traits.exit_has_memory,
		[HOOKS_EXIT_THREADS] = flags & LEAK_THREADS,
		[HOOKS_SHM] = flags & LEAK_SHM,
		[HOOKS_WRITES] = flags & ACCOUNT_WRITES,
		[HOOKS_MEMORY_FILES] = flags & ACCOUNT_MEMORY && !engine->setup.cpu_only,
	};
	int error = 0;

	for (int set = 0; set < HOOK_SET_COUNT && !error; set++)
		if (needs[set])
			error = hold_hooks(engine, slot, set);
	return error;
}

static int keep_hooks(struct engine *engine, struct slot *slot, enum hook_set set, bool keep)
{
	if (keep)
		return hold_hooks(engine, slot, set);
	if (slot->hook_sets & 1U << set)
		hooks_drop(engine, set);
	slot->hook_sets &= ~(1U << set);
	return 0;
}

int account_watch_transfers(struct engine *engine, uint32_t index, bool watch)
{
	return keep_hooks(engine, &engine->slots[index], HOOKS_TRANSFERS, watch);
}

int account_watch_disks(struct engine *engine, uint32_t index, bool watch)
{
	return keep_hooks(engine, &engine->slots[index], HOOKS_DISKS, watch);
}

static void update_list_floor(struct engine *engine)
{
	uint64_t floor = UINT64_MAX;

	for (uint32_t i = 1; i <= engine->slots_used; i++)
		if (engine->slots[i].use == SLOT_OPEN && engine->slots[i].list_floor_ns < floor)
			floor = engine->slots[i].list_floor_ns;
	engine->shared->list_floor_ns = floor;
}

void account_set_list_floor(struct engine *engine, uint32_t slot, uint64_t cpu_ns)
{
	engine->slots[slot].list_floor_ns = cpu_ns;
	update_list_floor(engine);
}

int account_open(struct engine *engine, const struct account_setup *setup)
{
	const struct account *parent = &engine->accounts[setup->parent];
	uint32_t flags = setup->flags | parent->flags;

	if (parent->lineage[MAX_DEPTH - 1])
		return fail(E2BIG, "accounts and spans nest at most %d deep", MAX_DEPTH);

	if (check_share(engine, parent->quota, setup->owner))
		return -ENOSPC;

	uint32_t index = find_free_slot(engine);
	struct slot slot = {
		.use = SLOT_OPEN,
		.list_floor_ns = UINT64_MAX,
		.listener = setup->listener,
		.context = setup->context,
	};

	if (!index)
		return fail(ENOSPC, "at most %u accounts and spans can be open at once",
			    engine->setup.accounts);

	/* What a span is about to need is loaded before its clock starts. */
	if (setup->parent && flags & ACCOUNT_ORIGINS)
		hooks_want_program(engine, engine->bpf->progs.run_request);
	if (setup->parent && !setup->adopts)
		hooks_want_program(engine, engine->bpf->progs.read_memory);
	if (setup->takes_evidence && (setup->parent || !engine->setup.takes_evidence))
		hooks_want_program(engine, engine->bpf->progs.gather_evidence);
	if (setup->adopts)
		hooks_want_program(engine, engine->bpf->progs.adopt_tasks);
	if (flags & LEAK_SHM)
		hooks_want_program(engine, engine->bpf->progs.list_shm);
	if (flags & ACCOUNT_MEMORY)
		hooks_want_program(engine, engine->bpf->progs.read_memory_files);

	int error = programs_load(engine->programs) ?: hold_hooks_for(engine, &slot, flags);

	if (error) {
		drop_hooks(engine, &slot);
		return error;
	}

	struct account *account = &engine->accounts[index];

	*account = (struct account){
		.parent = setup->parent,
		.serial = ++engine->last_serial,
		.flags = flags,
		.owner = setup->owner,
		.quota = parent->quota,
		.lineage = { index },
	};
	memcpy(&account->lineage[1], parent->lineage, sizeof(parent->lineage[0]) * (MAX_DEPTH - 1));
	engine->quota_users[account->quota].accounts++;
	engine->slots_held++;
	slot.opened_at = now_ns();
	engine->slots[index] = slot;
	engine->slots[setup->parent].children++;
	if (index > engine->slots_used)
		engine->slots_used = index;
	return (int)index;
}

void account_close(struct engine *engine, uint32_t index)
{
	struct account *account = &engine->accounts[index];
	struct slot *slot = &engine->slots[index];

	account_lift(engine, index);
	/* Without its limit, that has the kernel forget them. */
	account_memory_files(engine, index);
	for (int kind = 0; kind < LOSS_COUNT && account->parent; kind++)
		__sync_fetch_and_add(&engine->accounts[account->parent].lost[kind],
				     __sync_lock_test_and_set(&account->lost[kind], 0));
	vec_foreach(fd, &slot->cgroup_fds) {
		engine_request(engine, OP_FOLLOW_CGROUP, *fd, 0);
		engine->shared->cgroups_followed--;
		close(*fd);
	}
	vec_free(&slot->cgroup_fds);
	drop_hooks(engine, slot);
	slot->use = SLOT_RETIRED;
	slot->listener = nullptr;
	slot->retired_at = now_ns();
	if (slot->list_floor_ns != UINT64_MAX)
		update_list_floor(engine);
	vacate(engine, index, slot->retired_at);
}

/* A quota stays its user's for as long as anything is charged to it. */
static uint32_t find_quota(const struct engine *engine, uid_t user)
{
	static const struct quota empty;
	uint32_t unused = 0;

	for (uint32_t i = 1; i < QUOTAS; i++) {
		if (engine->quota_users[i].accounts ||
		    memcmp(&engine->shared->quotas[i], &empty, sizeof(empty)) != 0) {
			if (engine->quota_users[i].uid == user)
				return i;
		} else if (!unused) {
			unused = i;
		}
	}
	return unused;
}

int account_charge_user(struct engine *engine, uint32_t slot, uid_t user)
{
	auto const maps = &engine->bpf->maps;
	const struct bpf_map *pools[POOL_COUNT] = {
		[POOL_THREADS] = maps->free_threads, [POOL_PROCS] = maps->free_procs,
		[POOL_TABLES] = maps->free_tables,   [POOL_FD_NOTES] = maps->fd_notes,
		[POOL_FD_CHUNKS] = maps->fd_chunks,
	};
	struct account *account = &engine->accounts[slot];
	uint32_t quota = find_quota(engine, user);

	if (!quota)
		return fail(ENOSPC, "at most %d users can have jobs at once", QUOTAS - 1);
	if (quota != account->quota && check_share(engine, quota, account->owner))
		return -ENOSPC;
	for (int pool = 0; pool < POOL_COUNT; pool++)
		engine->shared->room[pool] = bpf_map__max_entries(pools[pool]);
	engine->quota_users[account->quota].accounts--;
	engine->quota_users[quota].accounts++;
	engine->quota_users[quota].uid = user;
	account->quota = quota;
	return 0;
}

int account_follow_cgroup(struct engine *engine, uint32_t index, const char *path)
{
	struct slot *slot = &engine->slots[index];
	auto_close int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs filesystem;

	if (fd < 0 || fstatfs(fd, &filesystem))
		return fail_errno("cannot open the cgroup %s", path);
	if (filesystem.f_type != CGROUP_SUPER_MAGIC && filesystem.f_type != CGROUP2_SUPER_MAGIC)
		return fail(EINVAL, "%s is not a cgroup; give a folder below /sys/fs/cgroup", path);

	int error = hold_hooks(engine, slot, HOOKS_CGROUPS);

	if (error)
		return error;
	if (!engine_request(engine, OP_FOLLOW_CGROUP, fd, index))
		return fail(EBUSY, "the cgroup %s is followed already", path);
	*vec_push(&slot->cgroup_fds) = take_fd(&fd);
	engine->shared->cgroups_followed++;
	return members_adopt(engine, index, ADOPT_CGROUPS, 0, 0);
}

/* Returns false if a change of state was half written. */
static bool read_states(const volatile struct account *account, uint64_t opened_at,
			struct books *books)
{
	uint64_t spent[STATE_COUNT] = { [STATE_ASLEEP] = -(opened_at + EDGE_BIAS) };

	books->state = account_state(account->states);
	for (int from = 0; from < STATE_COUNT; from++) {
		for (int to = 0; to < STATE_COUNT; to++) {
			uint64_t edge = account->edges[from][to];

			spent[from] += edge;
			spent[to] -= edge;
		}
	}
	books->now = now_ns();
	books->wall_ns = books->now - opened_at;
	spent[books->state] += books->now + EDGE_BIAS;

	/* Two CPUs can book changes in the other order than they read the clock. */
	uint64_t total = 0;
	int largest = 0;

	for (int state = 0; state < STATE_COUNT; state++) {
		if (spent[state] + EDGE_BIAS / 2 > EDGE_BIAS)
			return false;
		books->state_ns[state] = (int64_t)spent[state] < 0 ? 0 : spent[state];
		total += books->state_ns[state];
		if (books->state_ns[state] > books->state_ns[largest])
			largest = state;
	}
	books->state_ns[largest] -= total - books->wall_ns;
	return true;
}

static uint64_t at_least_zero(int64_t value)
{
	return value < 0 ? 0 : value;
}

struct books account_books(const struct engine *engine, uint32_t slot)
{
	const struct account *account = &engine->accounts[slot];
	uint64_t page = sysconf(_SC_PAGESIZE);
	struct books books = {};

	for (int i = 0;
	     i < READ_TRIES && !read_states(account, engine->slots[slot].opened_at, &books); i++)
		sched_yield();
	books.cpu_ns = at_least_zero(account->cpu_ns);
	books.wait_ns = account->wait_ns;
	for (int bucket = 0; bucket < WAIT_BUCKETS; bucket++)
		books.wakeups += account->waits[bucket];
	books.work_ns = account->work_ns;
	books.evident_at = account->evident_at;
	books.transfer_at = account->transfer_at;
	for (int kind = 0; kind < LEVEL_COUNT; kind++)
		books.levels[kind] =
			tally_of(account->levels[kind].tally, account->levels[kind].peak);
	books.fds_closed =
		at_least_zero((int64_t)(books.levels[LEVEL_FDS].made + account->fds_copied -
					books.levels[LEVEL_FDS].live));
	books.rss_bytes = at_least_zero(account->rss_pages) * page;
	books.rss_peak_bytes = account->rss_peak * page;
	books.counters = account->counters;
	books.stalls = account->stalls.sums;
	books.counted = engine_counted(engine);

	bool alone = !engine->slots[slot].children;

	for (uint32_t i = alone ? slot : 1; i <= (alone ? slot : engine->slots_used); i++)
		if (engine->slots[i].use != SLOT_FREE && account_within(engine, i, slot))
			for (int kind = 0; kind < LOSS_COUNT; kind++)
				books.lost[kind] += engine->accounts[i].lost[kind];
	return books;
}

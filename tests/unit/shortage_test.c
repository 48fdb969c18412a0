#include "base/clock.h"
#include "judge/shortage.h"
#include "testing.h"

#define MS MILLISECOND
#define MIB (1024 * 1024ULL)

static void stall(struct time_spent *spent, enum stall kind, uint64_t ms, uint64_t sleeps)
{
	spent->stalls.ns[kind] += ms * MS;
	spent->stalls.total_ns += ms * MS;
	spent->stalls.sleeps += sleeps;
}

/* Of 10 s it ran for one, and slept 900 times for the rest. */
static struct time_spent waiting_in(enum stall kind)
{
	struct time_spent spent = { 10 * SECOND, SECOND, 9 * SECOND, .cpu_ns = SECOND };

	stall(&spent, kind, 9000, 900);
	return spent;
}

static struct disk_evidence alone(void)
{
	return (struct disk_evidence){ .disks[0] = { 1, "sda", .own = { 4 * MIB, 900 } } };
}

/* With no name, it is traffic whose owner is not known. */
static void add_traffic(struct disk_use *disk, const char *name, uint64_t mib, uint64_t requests)
{
	struct disk_neighbour *neighbour = disk->neighbours;

	disk->others.bytes += mib * MIB;
	disk->others.requests += requests;
	while (neighbour->traffic.requests)
		neighbour++;
	if (name) {
		snprintf(neighbour->who.comm, COMM_SIZE, "%s", name);
		neighbour->traffic = (struct traffic){ mib * MIB, requests };
	}
}

static enum disk_cause cause_of(struct time_spent spent, struct disk_evidence evidence)
{
	return judge_disk(&spent, &evidence).cause;
}

TEST(alone_on_a_disk_it_has_itself_to_blame)
{
	assert_int_equal(cause_of(waiting_in(STALL_SYNC), alone()), DISK_SYNCS);
	assert_int_equal(cause_of(waiting_in(STALL_WRITE_THROTTLE), alone()), DISK_WRITES);
	assert_int_equal(cause_of(waiting_in(STALL_DISK), alone()), DISK_OWN);
}

TEST(a_flood_is_named_and_a_trickle_is_not)
{
	struct time_spent spent = waiting_in(STALL_SYNC);
	struct disk_evidence evidence = alone();

	add_traffic(evidence.disks, "cron", 1, 50);
	assert_int_equal(cause_of(spent, evidence), DISK_SYNCS);
	add_traffic(evidence.disks, "rsync", 200, 200);
	add_traffic(evidence.disks, "dd", 800, 800);

	struct disk_judgement judgement = judge_disk(&spent, &evidence);

	assert_int_equal(judgement.cause, DISK_NEIGHBOUR);
	assert_int_equal(judgement.count, 2);
	assert_string_equal(judgement.blamed[0].neighbour->who.comm, "dd");
	assert_int_equal(judgement.blamed[0].percent, 77);
	assert_string_equal(judgement.blamed[1].neighbour->who.comm, "rsync");
}

TEST(a_neighbour_is_named_only_on_evidence)
{
	struct time_spent spent = waiting_in(STALL_DISK), fast = spent, held = spent;
	struct disk_evidence busy = alone(), elsewhere = alone();

	add_traffic(busy.disks, "dd", 800, 800);
	assert_int_equal(cause_of(spent, busy), DISK_NEIGHBOUR);

	held.stalls.quota_ns = 8 * SECOND;
	assert_int_equal(cause_of(held, busy), DISK_QUOTA);

	elsewhere.disks[1] = (struct disk_use){ 2, "sdb", .own = { 4096, 1 } };
	add_traffic(&elsewhere.disks[1], "dd", 800, 800);
	assert_int_equal(cause_of(spent, elsewhere), DISK_OWN);

	/* It waits for a lock, or for NFS. */
	assert_int_equal(cause_of(waiting_in(STALL_KERNEL), busy), DISK_NO_WAIT);
	assert_int_equal(cause_of(waiting_in(STALL_UNSEEN), busy), DISK_NO_WAIT);
	busy.disks[0].own.requests = 3;
	assert_int_equal(cause_of(spent, busy), DISK_NO_WAIT);

	fast.stalls.sleeps = busy.disks[0].own.requests = 90000;
	add_traffic(busy.disks, "fio", 9000, 900000);
	assert_int_equal(cause_of(fast, busy), DISK_OWN);
}

TEST(writeback_with_no_name_may_be_its_own)
{
	struct time_spent spent = waiting_in(STALL_SYNC);
	struct disk_evidence evidence = alone();

	add_traffic(evidence.disks, nullptr, 800, 800);
	add_traffic(evidence.disks, "dd", 100, 100);
	assert_int_equal(cause_of(spent, evidence), DISK_UNNAMED);
	spent.written_bytes = 804 * MIB;
	assert_int_equal(cause_of(spent, evidence), DISK_SYNCS);
}

TEST(reading_again_is_paging_only_under_pressure)
{
	struct time_spent spent = waiting_in(STALL_REREAD);

	assert_int_equal(memory_loss_ns(&spent), 0);
	assert_int_equal(cause_of(spent, alone()), DISK_OWN);
	spent.under_pressure = true;
	assert_int_equal(memory_loss_ns(&spent), 9 * SECOND);
	assert_int_equal(cause_of(spent, alone()), DISK_NO_WAIT);
}

TEST(a_little_reclaim_in_many_threads_is_no_shortage)
{
	struct time_spent spent = { 10 * SECOND, 10 * SECOND, .cpu_ns = 640 * SECOND };

	stall(&spent, STALL_RECLAIM_CPU, 6400, 0);
	assert_int_equal(memory_loss_ns(&spent), 100 * MS);
	assert_false(is_notable_loss((double)memory_loss_ns(&spent), (double)spent.wall_ns));
}

TEST(no_time_and_no_traffic_is_told_twice)
{
	unsigned seed = 14, named = 0;

	for (int round = 0; round < 20000; round++) {
		struct time_spent spent = { .running_ns = rand_r(&seed) % 3000 * MS,
					    .io_ns = rand_r(&seed) % 9000 * MS,
					    .cpu_ns = rand_r(&seed) % 9000 * MS,
					    .under_pressure = rand_r(&seed) % 2 };
		struct disk_evidence evidence = alone();
		unsigned percent = 0;

		spent.wall_ns = spent.running_ns + spent.io_ns;
		for (int kind = 0; kind < STALL_COUNT; kind++)
			stall(&spent, kind, rand_r(&seed) % 2 * (rand_r(&seed) % 5000), 10);
		for (int i = rand_r(&seed) % DISK_NEIGHBOURS; i > 0; i--)
			add_traffic(evidence.disks, i % 3 ? "x" : nullptr, rand_r(&seed) % 99, 1);

		struct disk_judgement judgement = judge_disk(&spent, &evidence);

		assert_true(judgement.ns + memory_loss_ns(&spent) <= spent.wall_ns);
		assert_int_equal(judgement.count > 0, judgement.cause == DISK_NEIGHBOUR);
		for (size_t i = 0; i < judgement.count; i++)
			percent += judgement.blamed[i].percent;
		assert_true(percent <= 100);
		named += judgement.count > 0;
	}
	assert_true(named > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(alone_on_a_disk_it_has_itself_to_blame),
		cmocka_unit_test(a_flood_is_named_and_a_trickle_is_not),
		cmocka_unit_test(a_neighbour_is_named_only_on_evidence),
		cmocka_unit_test(writeback_with_no_name_may_be_its_own),
		cmocka_unit_test(reading_again_is_paging_only_under_pressure),
		cmocka_unit_test(a_little_reclaim_in_many_threads_is_no_shortage),
		cmocka_unit_test(no_time_and_no_traffic_is_told_twice),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

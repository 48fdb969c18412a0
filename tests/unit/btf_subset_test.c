/* The subset must lay out each type that it keeps as the kernel does. */
#include <sys/mman.h>

#include "kernel/btf_subset.h"
#include "testing.h"

static struct btf *made_up_kernel(void)
{
	struct btf *btf = btf__new_empty();
	int number = btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
	int unused = btf__add_struct(btf, "unused", 0);
	int pointer = btf__add_ptr(btf, unused);
	int counter = btf__add_typedef(btf, "counter_t", btf__add_volatile(btf, number));
	int counters = btf__add_array(btf, number, counter, 3);
	int inner = btf__add_union(btf, nullptr, 12);

	btf__add_field(btf, "counters", counters, 0, 0);
	btf__add_struct(btf, "task", 32);
	btf__add_field(btf, "next", pointer, 0, 0);
	btf__add_field(btf, nullptr, inner, 64, 0);
	btf__add_field(btf, "flag", number, 163, 1);
	/* Kernels do have several types of one name. */
	btf__add_struct(btf, "task", 8);
	btf__add_enum(btf, "state", 4);
	btf__add_enum_value(btf, "RUNNING", 7);
	return btf;
}

static const struct btf_type *member_type(const struct btf *btf, const struct btf_type *type, int i)
{
	return btf__type_by_id(btf, btf_members(type)[i].type);
}

TEST(it_has_our_namesakes_and_what_they_hold_by_value)
{
	struct btf *kernel = made_up_kernel(), *ours = btf__new_empty();
	auto_close int fd = memfd_create("subset", 0);
	auto_free char *path = format_string("/proc/self/fd/%d", fd);

	btf__add_struct(ours, "task___before_6_2", 0);
	btf__add_enum(ours, "state", 4);
	assert_int_equal(btf_subset_write(kernel, ours, fd), 0);

	struct btf *subset = btf__parse_raw(path);
	const struct btf_type *task = btf__type_by_id(subset, btf__find_by_name(subset, "task"));
	const struct btf_type *counters = member_type(subset, member_type(subset, task, 1), 0);
	int tasks = 0;

	assert_int_equal(task->size, 32);
	assert_true(btf_is_ptr(member_type(subset, task, 0)));
	assert_int_equal(btf_member_bit_offset(task, 2), 163);
	assert_int_equal(btf_member_bitfield_size(task, 2), 1);
	assert_int_equal(btf_array(counters)->nelems, 3);
	assert_int_equal(btf__resolve_type(subset, btf_array(counters)->type),
			 btf__find_by_name(subset, "int"));
	assert_int_equal(btf_enum(btf__type_by_id(subset, btf__find_by_name(subset, "state")))->val,
			 7);
	assert_true(btf__find_by_name(subset, "unused") < 0);
	for (__u32 id = 1; id < btf__type_cnt(subset); id++)
		tasks += btf_is_struct(btf__type_by_id(subset, id));
	assert_int_equal(tasks, 2);

	assert_true(btf_subset_write(kernel, ours, -1) < 0);
	btf__free(subset);
	btf__free(ours);
	btf__free(kernel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_has_our_namesakes_and_what_they_hold_by_value),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

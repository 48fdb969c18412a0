#include "judge/mappings.h"

int mapping_id_order(const void *a, const void *b)
{
	const struct mapping_id *left = a, *right = b;
	int by_file = ORDER(left->device, right->device) ?: ORDER(left->inode, right->inode);

	return ORDER(left->base, right->base) ?: by_file;
}

void mapping_baseline_add(struct mapping_baseline *baseline, struct mapping_id id)
{
	*vec_push(&baseline->ids) = id;
}

void mapping_baseline_close(struct mapping_baseline *baseline, uint64_t at)
{
	baseline->at = at;
	vec_sort(&baseline->ids, mapping_id_order);
}

void mapping_baseline_free(struct mapping_baseline *baseline)
{
	vec_free(&baseline->ids);
}

bool mapping_is_new(const struct mapping_baseline *baseline, struct mapping_id id, uint64_t made_at)
{
	return (made_at && made_at >= baseline->at) ||
	       !vec_search(&baseline->ids, &id, mapping_id_order);
}

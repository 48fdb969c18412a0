#include "symbols/ranges.h"

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t item)
{
	if (start < end)
		*vec_push(&ranges->list) = (struct range){ start, end, item };
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->item > b->item) - (a->item < b->item);
}

void ranges_sort(struct ranges *ranges)
{
	if (ranges->list.count)
		qsort(ranges->list.items, ranges->list.count, sizeof(struct range), compare_ranges);
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
	size_t low = 0, high = ranges->list.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->list.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < ranges->list.items[low - 1].end ? &ranges->list.items[low - 1]
								: nullptr;
}

/*
 * The static libraries of elfutils 0.192, as in Debian 13, call these but do not contain them.
 * Their trees begin with the root that <search.h> wants, and we use them from one thread.
 */
#include <search.h>
#include <stddef.h>

void eu_search_tree_init(void **root)
{
	*root = nullptr;
}

void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
	tdestroy(*root, free_node);
	*root = nullptr;
}

void *eu_tsearch(const void *key, void **root, comparison_fn_t compare)
{
	return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, comparison_fn_t compare)
{
	return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, comparison_fn_t compare)
{
	return tdelete(key, root, compare);
}

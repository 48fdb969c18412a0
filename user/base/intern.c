#include "base/intern.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define FIRST_BLOCK 256UL
#define DOUBLINGS 12 /* malloc() maps a block that large, and unmaps it when it is freed */

/* A trie of hashes. Unlike a hash table it never pauses to grow. */
struct interned {
	struct interned *below[4];
	char text[];
};

/* The seed is an address, so that a workload cannot choose paths that collide. */
static uint64_t hash_of(const char *text, uint64_t hash)
{
	for (; *text; text++)
		hash = (hash ^ hash >> 32 ^ (unsigned char)*text) * 0x9e3779b97f4a7c15;
	return hash;
}

static void *allocate(struct string_pool *pool, size_t size)
{
	size = roundup(size, sizeof(void *));
	if (pool->room < size) {
		pool->room = MAX(size, FIRST_BLOCK << MIN(pool->blocks.count, DOUBLINGS));
		*vec_push(&pool->blocks) = must(calloc(1, pool->room));
	}
	pool->room -= size;
	return pool->blocks.items[pool->blocks.count - 1] + pool->room;
}

const char *string_pool_add(struct string_pool *pool, const char *bytes)
{
	if (!bytes)
		return nullptr;

	auto_free char *text = text_clean(bytes, strlen(bytes));
	struct interned **at = &pool->root;
	size_t size = strlen(text) + 1;

	for (uint64_t hash = hash_of(text, (uintptr_t)hash_of); *at; hash <<= 2) {
		if (!strcmp((*at)->text, text))
			return (*at)->text;
		at = &(*at)->below[hash >> 62];
	}
	*at = allocate(pool, sizeof(**at) + size);
	return memcpy((*at)->text, text, size);
}

void string_pool_free(struct string_pool *pool)
{
	vec_foreach(block, &pool->blocks)
		free(*block);
	vec_free(&pool->blocks);
	*pool = (struct string_pool){};
}

/* A pool of strings, each stored once, that is freed all at once. A zeroed one is empty. */
#pragma once

#include "base/memory.h"

struct string_pool {
	struct interned *root;
	VEC(char *) blocks;
	size_t room; /* left at the start of the last block */
};

/* The pool's copy of the text, cleaned as by text_clean(); nullptr for nullptr. */
const char *string_pool_add(struct string_pool *pool, const char *bytes);
void string_pool_free(struct string_pool *pool);

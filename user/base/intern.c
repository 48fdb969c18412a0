#include "base/intern.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

struct interned {
	atomic_uint references;
	char text[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* A tree, because a hash table would hold the lock for a long time whenever it grew. */
static void *texts;

static int by_text(const void *a, const void *b)
{
	return strcmp(a, b);
}

static struct interned *entry_of(const char *text)
{
	return (struct interned *)(text - offsetof(struct interned, text));
}

const char *intern(const char *bytes)
{
	if (!bytes)
		return NULL;

	auto_free char *clean = text_clean(bytes, strlen(bytes));

	pthread_mutex_lock(&lock);

	char **slot = must(tsearch(clean, &texts, by_text));

	if (*slot == clean) {
		size_t size = strlen(clean) + 1;
		struct interned *entry = must(calloc(1, sizeof(*entry) + size));

		*slot = memcpy(entry->text, clean, size);
	}

	const char *text = *slot;

	entry_of(text)->references++;
	pthread_mutex_unlock(&lock);
	return text;
}

void intern_put(const char *text)
{
	if (!text)
		return;
	/* Only the last reference needs the lock. */
	for (unsigned seen = entry_of(text)->references; seen > 1;)
		if (atomic_compare_exchange_weak(&entry_of(text)->references, &seen, seen - 1))
			return;
	pthread_mutex_lock(&lock);
	if (!--entry_of(text)->references) {
		tdelete(text, &texts, by_text);
		free(entry_of(text));
	}
	pthread_mutex_unlock(&lock);
}

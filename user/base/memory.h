/* Scope-based cleanup, and growable arrays. Running out of memory ends the program. */
#pragma once

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static inline void cleanup_pointer(void *pointer)
{
	free(*(void **)pointer);
}

static inline void cleanup_fd(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void cleanup_stream(FILE **stream)
{
	if (*stream)
		fclose(*stream);
}

#define auto_free __attribute__((cleanup(cleanup_pointer)))
#define auto_close __attribute__((cleanup(cleanup_fd)))
#define auto_fclose __attribute__((cleanup(cleanup_stream)))

/* Move ownership out of an auto_ variable. */
#define take(pointer)                              \
	({                                         \
		typeof(pointer) taken = (pointer); \
		(pointer) = nullptr;               \
		taken;                             \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Says so and exits with EXIT_OWN_ERROR at once, from any thread. No buffer is flushed. */
[[noreturn]] void out_of_memory(void);

static inline void *must(void *allocated)
{
	if (!allocated)
		out_of_memory();
	return allocated;
}

char *format_string(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *format_list(const char *format, va_list args) __attribute__((format(printf, 1, 0)));
/* As open_memstream(), which drops text silently if memory runs out. `*text` is set by fclose(). */
FILE *open_text(char **text);

/* A zeroed VEC is empty. vec_push() gives a pointer to a new, zeroed last item. */
#define VEC(type)                   \
	struct {                    \
		type *items;        \
		size_t count, room; \
	}

void *vec_grow(void *items, size_t count, size_t *room, size_t item_size);

#define vec_push(vec)                                                      \
	((vec)->items = vec_grow((vec)->items, (vec)->count, &(vec)->room, \
				 sizeof(typeof(*(vec)->items))),           \
	 &(vec)->items[(vec)->count++])
#define vec_foreach(item, vec)                           \
	for (typeof(&*(vec)->items) item = (vec)->items; \
	     item && item < (vec)->items + (vec)->count; item++)
#define vec_bytes(vec) ((vec)->room * sizeof(*(vec)->items))
#define vec_free(vec) (free((vec)->items), (vec)->items = nullptr, (vec)->count = (vec)->room = 0)

/* For comparison functions. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* qsort() and bsearch() must not be given the nullptr of an empty VEC. */
#define vec_sort(vec, order) \
	((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), order) : (void)0)
#define vec_search(vec, key, order)                                                            \
	((vec)->count ? bsearch(key, (vec)->items, (vec)->count, sizeof(*(vec)->items), order) \
		      : nullptr)

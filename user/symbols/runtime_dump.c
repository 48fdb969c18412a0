#include "symbols/runtime_dump.h"

void runtime_dump_free(struct runtime_dump *dump)
{
	vec_foreach(thread, &dump->threads) {
		free(thread->name);
		free(thread->doing);
		stack_put(thread->stack);
	}
	vec_foreach(note, &dump->notes)
		free(*note);
	vec_free(&dump->threads);
	vec_free(&dump->notes);
	free(take(dump->runtime));
}

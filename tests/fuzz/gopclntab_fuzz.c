/* The input is a Go program's table, and stands in for its inlining trees as well. */
#include <stdlib.h>

#include "symbols/gopclntab.h"

#define ROOM 8

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { data, size };
	struct go_place places[ROOM];
	struct go_function function;
	struct go_table table;

	if (!go_table_parse(&table, input))
		return 0;
	table.funcdata = input;
	go_funcdata_fits(&table);
	go_has_function(&table, "runtime.racecall");
	for (uint64_t offset = 0; offset < 1 << 20; offset += offset / 2 + 1) {
		uint64_t pc = table.text + offset;

		if (!go_function_at(&table, pc, &function))
			continue;
		go_frame_size(&table, &function, pc);

		size_t count = go_places(&table, &function, pc, places, ROOM);

		if (count < 1 || count > ROOM)
			abort();
		for (const struct go_place *place = places; place < places + count; place++)
			if ((place->function && strlen(place->function) >= size) ||
			    (place->file && strlen(place->file) >= size))
				abort();
	}
	return 0;
}

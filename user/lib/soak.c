/* The loop of an in-process soak. bursar says how many iterations to run between samples. */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>

#include "lib/link.h"

/* What malloc's per-thread caches can hold back. */
#define HEAP_TOLERANCE (64 << 10)

/* A small leak first fills memory that is free but resident, where RSS does not show it. */
static void add_heap(struct wire_line *request)
{
	struct mallinfo2 heap = mallinfo2();

	add_gauge(request, "malloc", (int64_t)(heap.uordblks + heap.hblkhd), HEAP_TOLERANCE);
}

static int start(struct link *link, const char *name, const struct bursar_soak_options *options)
{
	auto_wire struct wire_line request = wire_start("soak");

	wire_add(&request, "name", name);
	add_amount(&request, "iterations", options->iterations, "");
	add_amount(&request, "warmup", options->warmup, "");
	if (options->rss_tolerance_bytes) {
		char text[32];

		snprintf(text, sizeof(text), "rss=%" PRIu64, options->rss_tolerance_bytes);
		wire_add(&request, "tolerance", text);
	}
	return link_call(link, &request);
}

int bursar_soak(const char *name, const struct bursar_soak_options *options,
		int (*iteration)(void *context), void *context, struct bursar_result *result)
{
	struct bursar_soak_options known;
	auto_link struct link link = { .fd = -1 };
	int error = clear_result(result);

	if (error || (error = import_options(&known, sizeof(known), options)) ||
	    (error = link_open(&link)))
		return error;
	error = start(&link, name, &known);
	while (!error && wire_get(&link.reply.message, "run")) {
		auto_wire struct wire_line request = wire_start("sample");
		int status = 0;

		for (uint64_t left = link_number(&link, "run"); left && !status; left--)
			status = iteration(context);
		if (status)
			wire_add(&request, "failed", nullptr);
		add_heap(&request);
		add_gauges(&request, known.gauges, known.gauge_count);
		error = link_call(&link, &request);
	}
	if (!error)
		fill_result(result, &link);
	return error;
}

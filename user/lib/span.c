#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/link.h"

static void add_more(struct wire_line *request, const char *option)
{
	const char *value = strchr(option, '=');
	char *key = strndup(option, strcspn(option, "="));

	if (key)
		wire_add(request, key, value ? value + 1 : nullptr);
	request->failed |= !key;
	free(key);
}

static int add_options(struct wire_line *request, const struct bursar_span_options *options)
{
	if (options->flags & ~(uint64_t)(BURSAR_PROCESS_WIDE | BURSAR_KILL | BURSAR_RETRIES))
		return refuse(EINVAL,
			      "a flag is set that libbursar " BURSAR_VERSION " does not know");
	wire_add(request, "enforce", options->flags & BURSAR_KILL ? "kill" : "report");
	if (options->flags & BURSAR_RETRIES)
		wire_add(request, "retries", nullptr);
	add_amount(request, "cpu", options->cpu_ns, "ns");
	add_amount(request, "max-growth", options->growth_bytes, "");
	add_amount(request, "window", options->window_ns, "ns");
	add_amount(request, "settle", options->settle_ns, "ns");
	if (options->leaks)
		wire_add(request, "leaks", options->leaks);
	for (const char *const *option = options->more; option && *option; option++) {
		if (strcspn(*option, "=") > strcspn(*option, " \n"))
			return refuse(EINVAL, "'%s' should read NAME=VALUE", *option);
		add_more(request, *option);
	}
	add_gauges(request, options->gauges, options->gauge_count);
	return 0;
}

static void span_free(struct bursar_span *span)
{
	link_close(&span->link);
	free(span);
}

int span_begin(const char *name, const struct bursar_span_options *options, pid_t child,
	       struct bursar_span **span)
{
	auto_wire struct wire_line request = wire_start("begin");
	struct bursar_span *made = malloc(sizeof(*made));

	if (!made)
		return refuse(ENOMEM, "out of memory");
	made->gauges = options->gauges;
	made->gauge_count = options->gauge_count;
	wire_add(&request, "name", name);
	if (child)
		wire_add_integer(&request, "child", child);
	else if (!(options->flags & BURSAR_PROCESS_WIDE))
		wire_add_integer(&request, "thread", gettid());

	int error = link_open(&made->link);

	if (!error)
		error = add_options(&request, options);
	if (!error)
		error = link_call(&made->link, &request);
	if (error)
		span_free(made);
	else
		*span = made;
	return error;
}

int span_end(struct bursar_span *span, int status, struct bursar_result *result)
{
	int error = clear_result(result);

	if (!span)
		return refuse(EINVAL, "no span was begun");
	while (!error) {
		auto_wire struct wire_line request = wire_start("end");

		add_amount(&request, "status", status, "");
		add_gauges(&request, span->gauges, span->gauge_count);
		error = link_call(&span->link, &request);
		if (!error && !link_number(&span->link, "again")) {
			fill_result(result, &span->link);
			break;
		}
	}
	span_free(span);
	return error;
}

int bursar_span_begin(const char *name, const struct bursar_span_options *options,
		      struct bursar_span **span)
{
	struct bursar_span_options known;
	int error = import_options(&known, sizeof(known), options);

	*span = nullptr;
	return error ? error : span_begin(name, &known, 0, span);
}

int bursar_span_end(struct bursar_span *span, struct bursar_result *result)
{
	return span_end(span, 0, result);
}

int bursar_span_fail(struct bursar_span *span, struct bursar_result *result)
{
	return span_end(span, 1, result);
}

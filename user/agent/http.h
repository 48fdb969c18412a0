/* Pages for a monitoring system. They hold nothing that another user of the machine may not see. */
#pragma once

#include <event2/buffer.h>
#include <event2/event.h>

struct http;

struct http_pages {
	/* In OpenMetrics, or else in the older text format of Prometheus. */
	void (*metrics)(void *context, struct evbuffer *out, bool open_metrics);
	void *context;
};

/* Listens at HOST:PORT; port 0 is any that is free. Returns nullptr with failure() set. */
struct http *http_new(struct event_base *base, const char *address, const struct http_pages *pages);
void http_free(struct http *http);

/* HOST:PORT, as bound. */
const char *http_address(const struct http *http);

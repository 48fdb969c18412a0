#include "agent/http.h"

#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/units.h"

#define TIMEOUT_SECONDS 3
#define HEADERS_MAX 8192
#define CONNECTIONS_PER_SECOND 100

#define OPEN_METRICS "application/openmetrics-text"

struct http {
	struct evhttp *server;
	struct evconnlistener *listener;
	struct event *second;
	unsigned accepted; /* in this second */
	struct http_pages pages;
	char *address;
};

static void reply(struct evhttp_request *request, const char *type)
{
	evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
	evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
	evhttp_send_reply(request, HTTP_OK, "OK", nullptr);
}

static void on_metrics(struct evhttp_request *request, void *argument)
{
	struct http *http = argument;
	const char *accept =
		evhttp_find_header(evhttp_request_get_input_headers(request), "Accept");
	bool open_metrics = accept && strstr(accept, OPEN_METRICS);

	http->pages.metrics(http->pages.context, evhttp_request_get_output_buffer(request),
			    open_metrics);
	reply(request, open_metrics ? OPEN_METRICS "; version=1.0.0; charset=utf-8"
				    : "text/plain; version=0.0.4; charset=utf-8");
}

/* The loop that answers is the one that enforces budgets, so an answer is the proof. */
static void on_health(struct evhttp_request *request, void *argument)
{
	(void)argument;
	evbuffer_add_printf(evhttp_request_get_output_buffer(request), "ok\n");
	reply(request, "text/plain");
}

static void on_second(evutil_socket_t fd, short what, void *argument)
{
	struct http *http = argument;

	(void)fd, (void)what;
	http->accepted = 0;
	evconnlistener_enable(http->listener);
}

/* libevent's timeout starts again with each byte. We send nothing until a request is whole. */
static void on_bytes(struct evbuffer *input, const struct evbuffer_cb_info *change,
		     void *connection)
{
	int fd = bufferevent_getfd(connection);
	struct tcp_info info = {};

	(void)input;
	if (change->n_added &&
	    !getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }) &&
	    info.tcpi_last_data_sent > TIMEOUT_SECONDS * 1000)
		shutdown(fd, SHUT_RDWR);
}

/* libevent has no limit on connections. With the timeout, this keeps fds and time for the jobs. */
static struct bufferevent *on_connection(struct event_base *base, void *argument)
{
	struct http *http = argument;
	struct bufferevent *connection =
		must(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));

	must(evbuffer_add_cb(bufferevent_get_input(connection), on_bytes, connection));
	if (!http->accepted++)
		evtimer_add(http->second, &(struct timeval){ .tv_sec = 1 });
	if (http->accepted >= CONNECTIONS_PER_SECOND)
		evconnlistener_disable(http->listener);
	return connection;
}

static char *bound_address(int fd)
{
	struct sockaddr_storage name = {};
	socklen_t size = sizeof(name);
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	getsockname(fd, (struct sockaddr *)&name, &size);
	getnameinfo((struct sockaddr *)&name, size, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	return format_string(name.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

static int bind_at(struct http *http, const char *address)
{
	const char *colon = strrchr(address, ':');
	uint64_t port;

	if (!colon || colon == address || parse_count(colon + 1, UINT16_MAX, &port))
		return fail(EINVAL,
			    "cannot listen at '%s': give ADDRESS:PORT, as in 127.0.0.1:9749",
			    address);

	size_t brackets = *address == '[' && colon[-1] == ']';
	auto_free char *host = must(strndup(address + brackets, colon - address - 2 * brackets));

	errno = EADDRNOTAVAIL;

	struct evhttp_bound_socket *bound =
		evhttp_bind_socket_with_handle(http->server, host, port);

	if (!bound)
		return fail_errno("cannot listen at %s", address);
	http->listener = evhttp_bound_socket_get_listener(bound);
	http->address = bound_address(evhttp_bound_socket_get_fd(bound));
	return 0;
}

struct http *http_new(struct event_base *base, const char *address, const struct http_pages *pages)
{
	struct http *http = must(calloc(1, sizeof(*http)));

	http->pages = *pages;
	http->server = must(evhttp_new(base));
	http->second = must(evtimer_new(base, on_second, http));
	evhttp_set_allowed_methods(http->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_timeout(http->server, TIMEOUT_SECONDS);
	evhttp_set_max_headers_size(http->server, HEADERS_MAX);
	evhttp_set_max_body_size(http->server, 0);
	evhttp_set_bevcb(http->server, on_connection, http);
	evhttp_set_cb(http->server, "/metrics", on_metrics, http);
	evhttp_set_cb(http->server, "/healthz", on_health, http);
	if (bind_at(http, address))
		http_free(take(http));
	return http;
}

void http_free(struct http *http)
{
	if (!http)
		return;
	evhttp_free(http->server);
	event_free(http->second);
	free(http->address);
	free(http);
}

const char *http_address(const struct http *http)
{
	return http->address;
}

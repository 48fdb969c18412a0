/* The server and its clients share one thread: the test turns the loop by hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>

#undef fail
#include "base/call.h"
#include "base/error.h"
#include "base/memory.h"
#include "socket/server.h"

#define LARGE (8U << 20)

struct bench {
	struct event_base *base;
	struct server *server;
	struct client *waiting;
	int echoes, released;
	struct reply reply;
};

static int echo(void *context, struct client *client, const struct wire_message *request)
{
	auto_wire struct wire_line line = wire_start("ok");

	((struct bench *)context)->echoes++;
	wire_add(&line, "text", wire_get(request, "text"));
	wire_add_integer(&line, "pid", client_peer(client)->pid);
	client_reply(client, &line);
	return 0;
}

static int large(void *context, struct client *client, const struct wire_message *request)
{
	auto_wire struct wire_line line = wire_start("ok");
	auto_free char *text = memset(must(calloc(1, LARGE + 1)), 'x', LARGE);

	(void)context, (void)request;
	wire_add(&line, "text", text);
	client_reply(client, &line);
	return 0;
}

static void release(void *state)
{
	((struct bench *)state)->released++;
}

static int later(void *context, struct client *client, const struct wire_message *request)
{
	(void)request;
	((struct bench *)context)->waiting = client;
	client_keep(client, release, context);
	return 0;
}

static const struct verb verbs[] = {
	{ "echo", echo }, { "large", large }, { "later", later }, { 0 }
};

static int set_up(void **state)
{
	struct bench *bench = *state = must(calloc(1, sizeof(*bench)));

	bench->base = event_base_new();
	bench->server = must(server_new(bench->base, nullptr));
	server_add_verbs(bench->server, verbs, bench);
	return 0;
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	server_free(bench->server);
	event_base_free(bench->base);
	reply_free(&bench->reply);
	free(bench);
	return 0;
}

static void turn(struct bench *bench, int times)
{
	while (times--)
		event_base_loop(bench->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
}

static int dial(struct bench *bench, const char *text)
{
	int fd = call_connect(server_address(bench->server), &bench->reply);

	assert_true(fd >= 0);
	assert_int_equal(send(fd, text, strlen(text), 0), strlen(text));
	turn(bench, 2);
	return fd;
}

static bool has_reply(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) == 1;
}

static void assert_served(struct bench *bench)
{
	auto_close int fd = dial(bench, "echo text=a%20b\n");
	int64_t pid;

	assert_true(has_reply(fd));
	assert_int_equal(call_receive(fd, &bench->reply), 0);
	assert_string_equal(wire_get(&bench->reply.message, "text"), "a b");
	assert_int_equal(wire_integer(wire_get(&bench->reply.message, "pid"), &pid), 0);
	assert_int_equal(pid, getpid());
}

static void assert_refused(struct bench *bench, int fd, const char *reason)
{
	assert_true(has_reply(fd));
	assert_int_equal(call_receive(fd, &bench->reply), -EREMOTEIO);
	assert_non_null(strstr(bench->reply.problem, reason));
}

static void junk_gets_an_error(void **state)
{
	auto_close int junk = dial(*state, "\x01\xff%\n");
	auto_close int unknown = dial(*state, "dance\n");
	auto_free char *text = memset(must(calloc(1, WIRE_REQUEST_MAX + 1)), 'a', WIRE_REQUEST_MAX);
	auto_close int endless = dial(*state, text);

	turn(*state, 20);
	assert_refused(*state, junk, "malformed");
	assert_refused(*state, unknown, "no verb 'dance'");
	assert_refused(*state, endless, "limited to 65536 bytes");
	assert_served(*state);
}

static void a_flood_takes_turns(void **state)
{
	struct bench *bench = *state;
	auto_close int flood = dial(bench, "");

	while (send(flood, "echo\necho\necho\necho\n", 20, MSG_DONTWAIT) > 0)
		;
	assert_served(bench);
	assert_in_range(bench->echoes, 2, 8);
}

static void a_deferred_reply_keeps_its_place(void **state)
{
	struct bench *bench = *state;
	int fd = dial(bench, "later\necho\n");

	turn(bench, 5);
	assert_false(has_reply(fd));
	assert_int_equal(bench->echoes, 0);
	client_reply(bench->waiting, nullptr);
	turn(bench, 2);
	assert_int_equal(bench->echoes, 1);
	assert_int_equal(bench->released, 0);
	close(fd);
	turn(bench, 2);
	assert_int_equal(bench->released, 1);
}

static void a_death_is_noticed_while_a_reply_is_owed(void **state)
{
	struct bench *bench = *state;

	close(dial(bench, "later\n"));
	turn(bench, 2);
	assert_int_equal(bench->released, 1);
	assert_int_equal(server_client_count(bench->server), 0);
}

static void unread_replies_are_bounded(void **state)
{
	struct bench *bench = *state;
	int fds[SERVER_BACKLOG_MAX / LARGE + 4];
	size_t got = 0;

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = dial(bench, "large\n");
	assert_in_range(server_client_count(bench->server), 1, ARRAY_SIZE(fds) - 3);
	assert_served(bench);
	for (char bytes[65536]; has_reply(fds[ARRAY_SIZE(fds) - 1]); turn(bench, 1)) {
		ssize_t length = recv(fds[ARRAY_SIZE(fds) - 1], bytes, sizeof(bytes), 0);

		assert_true(length > 0);
		got += length;
	}
	assert_int_equal(got, LARGE + strlen("ok text=\n"));
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		close(fds[i]);
}

static void one_process_cannot_take_every_place(void **state)
{
	struct rlimit saved, low;
	int fds[16];

	getrlimit(RLIMIT_NOFILE, &saved);
	low = (struct rlimit){ 4 * ARRAY_SIZE(fds), saved.rlim_max };
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &low), 0);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = dial(*state, "");

	auto_close int extra = dial(*state, "");

	setrlimit(RLIMIT_NOFILE, &saved);
	assert_refused(*state, extra, "one process is limited to 16");
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		close(fds[i]);
}

static int nobody(void *context, const struct ucred *peer)
{
	(void)context, (void)peer;
	return fail(EPERM, "not today");
}

static void the_gate_gives_its_reason(void **state)
{
	struct bench *bench = *state;
	auto_wire struct wire_line request = wire_start("echo");

	server_set_gate(bench->server, nobody, nullptr);

	auto_close int fd = dial(bench, "");

	assert_int_equal(call(fd, &request, &bench->reply), -EREMOTEIO);
	assert_string_equal(bench->reply.problem, "not today");
}

static void a_path_is_taken_only_from_the_dead(void **state)
{
	struct bench *bench = *state;
	char folder[] = "/tmp/bursar-test-XXXXXX";
	auto_free char *path = format_string("%s/socket", mkdtemp(folder));
	struct sockaddr_un name;
	int length = socket_name(path, &name);
	int dead = socket(AF_UNIX, SOCK_STREAM, 0);

	assert_int_equal(bind(dead, (struct sockaddr *)&name, length), 0);
	close(dead);

	struct server *server = server_new(bench->base, path);

	assert_non_null(server);
	assert_null(server_new(bench->base, path));
	server_free(server);
	assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
#define served_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		served_test(junk_gets_an_error),
		served_test(a_flood_takes_turns),
		served_test(a_deferred_reply_keeps_its_place),
		served_test(a_death_is_noticed_while_a_reply_is_owed),
		served_test(unread_replies_are_bounded),
		served_test(one_process_cannot_take_every_place),
		served_test(the_gate_gives_its_reason),
		served_test(a_path_is_taken_only_from_the_dead),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

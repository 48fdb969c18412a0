/*
 * What blocks on a worker holds up neither the loop nor another user. Nothing is timed: what blocks
 * here does so until the test releases it, so a wrong wait never ends and the alarm fails the test.
 */
#include <dirent.h>
#include <netinet/in.h>
#include <semaphore.h>

#include "testing.h"

#include "base/call.h"
#include "base/worker.h"
#include "socket/server.h"

#define ALICE 61001
#define BOB 61002
#define ALARM_SECONDS 120

static struct event_base *base;
static struct server *server;
static int listener;
static bool refusing;

struct task {
	sem_t *gate;
	pid_t ran_on, done_on;
	int place;
};

static void run_task(void *context)
{
	struct task *task = context;

	if (task->gate)
		sem_wait(task->gate);
	task->ran_on = gettid();
}

static void on_task_done(void *context)
{
	static int finished;
	struct task *task = context;

	task->done_on = gettid();
	task->place = ++finished;
}

static void await_task(const struct task *task)
{
	while (!task->place)
		event_base_loop(base, EVLOOP_ONCE);
}

TEST(work_waits_only_for_the_same_users_in_the_same_queue)
{
	sem_t gate;
	struct task stuck = { .gate = &gate }, cancelled = {}, behind = {}, others[2] = {};

	sem_init(&gate, 0, 0);
	work_start(WORK_REPORT, ALICE, run_task, on_task_done, &stuck);
	work_cancel(work_start(WORK_REPORT, ALICE, run_task, on_task_done, &cancelled));
	work_start(WORK_REPORT, ALICE, run_task, on_task_done, &behind);
	work_start(WORK_REPORT, BOB, run_task, on_task_done, &others[0]);
	work_start(WORK_INSPECT, ALICE, run_task, on_task_done, &others[1]);
	await_task(&others[0]);
	await_task(&others[1]);
	assert_int_equal(work_backlog(WORK_REPORT, ALICE), 3);
	sem_post(&gate);
	await_task(&behind);
	assert_int_equal(behind.place, stuck.place + 1);
	assert_int_equal(behind.done_on, gettid());
	assert_int_not_equal(behind.ran_on, gettid());
	assert_int_equal(cancelled.ran_on, behind.ran_on);
	assert_int_equal(cancelled.place, 0);
}

static int verb_ping(void *context, struct client *client, const struct wire_message *request)
{
	(void)context, (void)request;
	client_reply(client, nullptr);
	return 0;
}

static int admit(void *context, const struct ucred *peer)
{
	(void)context, (void)peer;
	return refusing ? fail(EPERM, "refused") : 0;
}

/* A loopback socket whose last close waits for an hour, or until the listener is closed. */
static int lingering_socket(void)
{
	static const char filler[4096];
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	struct sockaddr_in address;
	socklen_t size = sizeof(address);

	getsockname(listener, (struct sockaddr *)&address, &size);
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ 16384 }, sizeof(int));
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 3600 }, sizeof(struct linger));
	assert_int_equal(connect(fd, (struct sockaddr *)&address, size), 0);
	while (send(fd, filler, sizeof(filler), MSG_DONTWAIT) > 0)
		;
	return fd;
}

/* Sends a request with that many lingering sockets, and gives the start of the answer. */
static const char *ask(size_t count, int flags)
{
	static char answer[200];
	auto_reply struct reply reply = {};
	auto_close int fd = call_connect(server_address(server), &reply);
	alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))] = {};
	struct iovec text = { "ping\n", flags ? 1 : 5 };
	struct msghdr message = { nullptr, 0, &text, 1, control, CMSG_LEN(count * sizeof(int)), 0 };
	int *fds = (int *)CMSG_DATA((struct cmsghdr *)control);
	ssize_t length;

	*(struct cmsghdr *)control =
		(struct cmsghdr){ message.msg_controllen, SOL_SOCKET, SCM_RIGHTS };
	for (size_t i = 0; i < count; i++)
		fds[i] = lingering_socket();
	/* A kernel without out-of-band data for unix sockets gets the plain case again. */
	assert_true(sendmsg(fd, &message, flags) > 0 || sendmsg(fd, &message, 0) > 0);
	for (size_t i = 0; i < count; i++)
		close(fds[i]);
	while ((length = recv(fd, answer, sizeof(answer) - 1, MSG_DONTWAIT)) < 0)
		event_base_loop(base, EVLOOP_ONCE);
	answer[length] = '\0';
	return answer;
}

static int open_fds(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

TEST(no_fd_that_a_client_sends_is_closed_on_the_loop)
{
	assert_non_null(strstr(ask(1, 0), "one%20pidfd"));
	assert_non_null(strstr(ask(2, 0), "one%20pidfd"));
	assert_non_null(strstr(ask(1, MSG_OOB), "one%20pidfd"));
	refusing = true;
	assert_non_null(strstr(ask(1, 0), "refused"));
	refusing = false;
	assert_string_equal(ask(0, 0), "ok\n");
	assert_true(work_backlog(WORK_CLOSE, getuid()) >= 4);
}

TEST(fds_that_wait_to_be_closed_are_bounded)
{
	for (int i = 0; i < 200; i++)
		ask(1, 0);

	int before = open_fds();

	for (int i = 0; i < 20; i++)
		assert_non_null(strstr(ask(2, 0), "still%20being%20closed"));
	assert_true(open_fds() <= before);
	close(take_fd(&listener));
	work_finish(WORK_CLOSE);
	assert_string_equal(ask(0, 0), "ok\n");
}

static int set_up(void **state)
{
	static const struct verb verbs[] = { { "ping", verb_ping }, { 0 } };
	struct sockaddr_in loopback = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };

	(void)state;
	alarm(ALARM_SECONDS);
	base = event_base_new();
	server = must(server_new(base, nullptr));
	server_add_verbs(server, verbs, nullptr);
	server_set_gate(server, admit, nullptr);
	listener = socket(AF_INET, SOCK_STREAM, 0);
	setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &(int){ 1 }, sizeof(int));
	return workers_open(base) ||
	       bind(listener, (struct sockaddr *)&loopback, sizeof(loopback)) ||
	       listen(listener, SOMAXCONN);
}

static int tear_down(void **state)
{
	(void)state;
	cleanup_fd(&listener);
	server_free(server);
	workers_close();
	event_base_free(base);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(work_waits_only_for_the_same_users_in_the_same_queue),
		cmocka_unit_test(no_fd_that_a_client_sends_is_closed_on_the_loop),
		cmocka_unit_test(fds_that_wait_to_be_closed_are_bounded),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}

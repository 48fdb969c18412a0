/*
 * Both ends of a local service, for jobs that mostly wait:
 *
 *	waiter serve FILE                   listens on loopback and on FILE.sock; FILE gets the port
 *	waiter ask FILE tcp|unix MS         a query that costs the server MS of CPU; -1 for ever
 *	waiter poll-ask FILE tcp|unix MS    the same, waiting in poll()
 *	waiter download FILE MS PAUSE US    for MS, a packet each PAUSE ms, costing US of CPU
 *	waiter sip FILE MS PAUSE            the same, with the client setting the pace
 *	waiter tick MS                      an event loop that only wakes itself, every MS
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "workload.h"

struct query {
	long work_ms, packets, pause_ms;
};

static struct sockaddr_un unix_address(const char *file)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s.sock", file);
	return address;
}

static struct sockaddr_in tcp_address(int port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, { 0 } };
}

static void answer(int client)
{
	char packet[512] = "";
	struct query query;

	TRY(prctl(PR_SET_PDEATHSIG, SIGKILL));
	if (recv(client, &query, sizeof(query), MSG_WAITALL) != sizeof(query))
		_exit(0);
	if (query.work_ms < 0)
		_exit(recv(client, packet, 1, 0) > 0);
	spin_ms(query.work_ms);
	while (query.packets-- && send(client, packet, sizeof(packet), MSG_NOSIGNAL) > 0)
		sleep_ms(query.pause_ms);
	_exit(0);
}

static void serve(const char *file)
{
	struct sockaddr_un by_path = unix_address(file);
	struct sockaddr_in by_port = tcp_address(0);
	struct pollfd listeners[] = { { TRY(socket(AF_INET, SOCK_STREAM, 0)), POLLIN, 0 },
				      { TRY(socket(AF_UNIX, SOCK_STREAM, 0)), POLLIN, 0 } };

	signal(SIGCHLD, SIG_IGN);
	TRY(bind(listeners[0].fd, (struct sockaddr *)&by_port, sizeof(by_port)));
	TRY(bind(listeners[1].fd, (struct sockaddr *)&by_path, sizeof(by_path)));
	TRY(getsockname(listeners[0].fd, (struct sockaddr *)&by_port,
			&(socklen_t){ sizeof(by_port) }));
	TRY(listen(listeners[0].fd, 64));
	TRY(listen(listeners[1].fd, 64));
	dprintf(TRY(creat(file, 0644)), "%d\n", ntohs(by_port.sin_port));
	while (poll(listeners, COUNT(listeners), LIFETIME_MS) > 0) {
		int client = TRY(accept(listeners[!listeners[0].revents].fd, NULL, NULL));

		if (!TRY(fork()))
			answer(client);
		close(client);
	}
}

static int send_query(const char *file, const char *family, struct query query)
{
	char port[16] = "";
	bool tcp = !strcmp(family, "tcp");
	int fd = TRY(socket(tcp ? AF_INET : AF_UNIX, SOCK_STREAM, 0));

	port[TRY(read(TRY(open(file, O_RDONLY)), port, sizeof(port) - 1)) - 1] = '\0';

	struct sockaddr_in by_port = tcp_address((int)number(port));
	struct sockaddr_un by_path = unix_address(file);

	TRY(tcp ? connect(fd, (struct sockaddr *)&by_port, sizeof(by_port))
		: connect(fd, (struct sockaddr *)&by_path, sizeof(by_path)));
	TRY(send(fd, &query, sizeof(query), 0));
	return fd;
}

static void receive(int fd, long cost_us, long pause_ms)
{
	char packet[512];

	while (TRY(recv(fd, packet, sizeof(packet), MSG_WAITALL))) {
		long long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + cost_us * 1000;

		while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
			;
		if (pause_ms)
			sleep_ms(pause_ms);
	}
}

static void tick(long ms)
{
	int event = TRY(eventfd(0, EFD_NONBLOCK)), ends[2];
	eventfd_t count;

	TRY(pipe2(ends, O_NONBLOCK));
	for (long long end = clock_ns(CLOCK_MONOTONIC) + LIFETIME_MS * MS;
	     clock_ns(CLOCK_MONOTONIC) < end;) {
		sleep_ms(ms);
		TRY(eventfd_write(event, 1));
		TRY(eventfd_read(event, &count));
		TRY(write(ends[1], "", 1));
		TRY(read(ends[0], &count, 1));
	}
}

int main(int argc, char **argv)
{
	const char *verb = argc > 2 ? argv[1] : "";

	if (!strcmp(verb, "serve")) {
		serve(argv[2]);
	} else if (!strcmp(verb, "tick")) {
		tick(number(argv[2]));
	} else if (argc == 5 && strstr(verb, "ask")) {
		int fd = send_query(argv[2], argv[3], (struct query){ number(argv[4]), 1, 0 });

		if (!strcmp(verb, "poll-ask"))
			TRY(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, LIFETIME_MS));
		receive(fd, 0, 0);
	} else if (argc == 6 && !strcmp(verb, "download")) {
		struct query query = { 0, number(argv[3]) / number(argv[4]), number(argv[4]) };

		receive(send_query(argv[2], "tcp", query), number(argv[5]), 0);
	} else if (argc == 5 && !strcmp(verb, "sip")) {
		struct query query = { 0, number(argv[3]) / number(argv[4]), 0 };

		receive(send_query(argv[2], "tcp", query), 0, number(argv[4]));
	} else {
		errx(WORKLOAD_BROKEN, "see the top of waiter.c for its verbs");
	}
	return 0;
}

/*
 * A bare client of the socket in BURSAR_SOCKET.
 *
 *	talker say LINE...           prints the reply to each line
 *	talker misbehave COMMAND...  runs the command while other clients send junk, flood, stall and die
 */
#include <signal.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "workload.h"

static int dial(void)
{
	const char *address = getenv("BURSAR_SOCKET");
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int fd = (int)TRY(socket(AF_UNIX, SOCK_STREAM, 0));

	if (!address)
		errx(WORKLOAD_BROKEN, "BURSAR_SOCKET is not set");
	snprintf(name.sun_path, sizeof(name.sun_path), "%s", address);
	if (*address == '@')
		name.sun_path[0] = '\0';
	TRY(connect(fd, (struct sockaddr *)&name,
		    offsetof(struct sockaddr_un, sun_path) + strlen(address)));
	return fd;
}

static void say(int fd, const char *line, FILE *out)
{
	char byte = 0;

	dprintf(fd, "%s\n", line);
	while (byte != '\n' && read(fd, &byte, 1) == 1)
		if (out)
			fputc(byte, out);
}

static void send_junk(void)
{
	char bytes[999];
	int fd = dial();

	for (int round = 0; round < 100; round++) {
		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = (char)random();
		send(fd, bytes, sizeof(bytes), MSG_DONTWAIT);
	}
	close(fd);
}

/* It never reads a reply. */
static void flood(void)
{
	for (int fd = dial(); dprintf(fd, "counts\nhello\nend\n") > 0;)
		;
}

static void stall(void)
{
	for (int i = 0; i < 50; i++)
		dprintf(dial(), "begin name=sta");
	sleep_ms(LIFETIME_MS);
}

static void die_mid_span(void)
{
	pid_t child = (pid_t)TRY(fork());

	if (!child) {
		int fd = dial();

		say(fd, "begin name=rude settle=1m", NULL);
		if (getpid() % 2 && dup(0) >= 0)
			dprintf(fd, "end\n");
		raise(SIGKILL);
	}
	waitpid(child, NULL, 0);
}

static int misbehave(char **command)
{
	void (*const habits[])(void) = { send_junk, flood, stall, die_mid_span };
	pid_t rude[COUNT(habits)];
	int status;

	die_mid_span();
	for (size_t i = 0; i < COUNT(habits); i++) {
		rude[i] = (pid_t)TRY(fork());
		for (int round = 0; !rude[i] && round < LIFETIME_MS / 10; round++) {
			habits[i]();
			sleep_ms(10);
		}
		if (!rude[i])
			_exit(0);
	}

	pid_t polite = (pid_t)TRY(fork());

	if (!polite)
		TRY(execv(command[0], command));
	TRY(waitpid(polite, &status, 0));
	for (size_t i = 0; i < COUNT(habits); i++) {
		kill(rude[i], SIGKILL);
		waitpid(rude[i], NULL, 0);
	}
	return status != 0;
}

int main(int argc, char **argv)
{
	signal(SIGPIPE, SIG_IGN);
	if (argc > 2 && !strcmp(argv[1], "misbehave"))
		return misbehave(argv + 2);
	for (int fd = dial(), i = 2; i < argc; i++)
		say(fd, argv[i], stdout);
	return 0;
}

/*
 * A bare client of the socket in BURSAR_SOCKET.
 *
 *	talker say LINE...           prints the reply to each line
 *	talker first LINE... -- COMMAND...  the same, and becomes the command, still connected
 *	talker babble SEED           sends well-formed requests in any order, on several connections
 *	talker misbehave COMMAND...  runs the command while others send junk, flood, stall and die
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

static int babble(unsigned seed)
{
	static const char *const lines[] = {
		"begin name=wide settle=0",
		"begin name=wide settle=1ms cpu=1ms enforce=report gauge=g:0",
		"begin name=wide leaks=none max-growth=1G window=1s",
		"begin name=inner settle=0 inside=",
		"begin name=own settle=0 thread=",
		"end",
		"end",
		"end gauge=g:1",
		"end status=1",
		"pause",
		"resume",
		"counts",
		"soak name=loop iterations=50",
		"sample",
	};
	int fds[6] = { 0 }, stray = 0;
	long last_id = 0;

	for (int round = 0; round < 3000; round++) {
		const char *line = lines[rand_r(&seed) % COUNT(lines)];
		int *fd = &fds[rand_r(&seed) % COUNT(fds)];
		char request[128], reply[1 << 16] = "";
		FILE *out = fmemopen(reply, sizeof(reply) - 1, "w");

		snprintf(request, sizeof(request), line[strlen(line) - 1] == '=' ? "%s%ld" : "%s",
			 line, strstr(line, "thread") ? gettid() : last_id - rand_r(&seed) % 2);
		say(*fd = *fd ?: dial(), request, out);
		fclose(out);
		if (strncmp(reply, "ok", 2) != 0 && strncmp(reply, "error message=", 14) != 0)
			errx(1, "'%s' got '%s'", request, reply);
		if (!strncmp(reply, "ok id=", 6))
			last_id = strtol(reply + 6, NULL, 10);
		if (rand_r(&seed) % 8 == 0)
			*fd = close(*fd);
		if (rand_r(&seed) % 16 == 0)
			stray = stray ? close(stray) : dup(2);
	}
	printf("%ld\n", last_id);
	return 0;
}

int main(int argc, char **argv)
{
	signal(SIGPIPE, SIG_IGN);
	if (argc > 2 && !strcmp(argv[1], "misbehave"))
		return misbehave(argv + 2);
	if (argc > 2 && !strcmp(argv[1], "babble"))
		return babble(strtoul(argv[2], NULL, 10));
	for (int fd = dial(), i = 2; i < argc; i++) {
		if (!strcmp(argv[i], "--") && !fflush(stdout))
			TRY(execv(argv[i + 1], argv + i + 1));
		say(fd, argv[i], stdout);
	}
	return 0;
}

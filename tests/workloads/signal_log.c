/*
 * signal_log LOG ORDERS [own-group]: it and a child write a line to the fd LOG for each signal that
 * they get. Orders come on the fd ORDERS, two bytes each: `r` N raises N, `d` N resets N to its
 * default action, and `x` N exits with N.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static int log_fd;
static char who = 'P';

static void note(int signal, siginfo_t *info, void *context)
{
	int value = info->si_code == SI_QUEUE ? info->si_value.sival_int : 0, saved = errno;
	char line[] = { who, (char)('0' + signal / 10), (char)('0' + signal % 10),
			(char)(value ? 'v' : '-'), '\n' };

	(void)context;
	(void)!write(log_fd, line, sizeof(line));
	errno = saved;
}

int main(int argc, char **argv)
{
	const int handled[] = { SIGHUP,	 SIGINT,  SIGQUIT, SIGABRT, SIGUSR1,  SIGUSR2,
				SIGPIPE, SIGALRM, SIGTERM, SIGCONT, SIGWINCH, SIGRTMIN + 1 };
	struct sigaction action = { .sa_sigaction = note, .sa_flags = SA_SIGINFO | SA_RESTART };
	char order[2];

	if (argc < 3)
		return 99;
	log_fd = (int)strtol(argv[1], NULL, 10);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	if (argc > 3)
		setpgid(0, 0);
	for (size_t i = 0; i < sizeof(handled) / sizeof(*handled); i++)
		sigaction(handled[i], &action, NULL);
	if (!fork()) {
		who = 'C';
		dprintf(log_fd, "%d %d\n", getppid(), getpid());
		for (;;)
			pause();
	}
	while (read((int)strtol(argv[2], NULL, 10), order, 2) == 2)
		if (*order == 'r')
			raise(order[1]);
		else if (*order == 'd')
			signal(order[1], SIG_DFL);
		else
			return order[1];
	return 0;
}

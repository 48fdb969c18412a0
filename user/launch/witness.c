#include "launch/witness.h"

#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/process.h"
#include "launch/helper.h"

#define SENDER_TIMEOUT (200 * MILLISECOND)

struct question {
	int signal;
	pid_t sender;
};

/*
 * A sender that still runs may not have finished: timeout(1) signals its child and then the group,
 * and systemd each process in turn. Within a group the kernel signals the newest process first.
 */
static bool was_signalled(struct question question)
{
	uint64_t give_up = now_ns() + SENDER_TIMEOUT;
	struct proc_stat sender;
	siginfo_t info;
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, question.signal);
	for (bool runs = true; runs;) {
		runs = now_ns() < give_up && proc_stat_of_pid(question.sender, &sender) &&
		       sender.state == 'R';
		if (sigtimedwait(&one, &info, &(struct timespec){ 0, runs ? MILLISECOND : 0 }) > 0)
			return info.si_pid == question.sender;
	}
	return false;
}

[[noreturn]] static void serve(int channel, int command_pidfd)
{
	struct question question;

	/* Not "bursar", or `pkill bursar` would look like a signal to the group. */
	helper_become("signal-witness", nullptr, channel, command_pidfd);
	while (recv(channel, &question, sizeof(question), 0) > 0) {
		bool answer = was_signalled(question);

		send(channel, &answer, sizeof(answer), MSG_NOSIGNAL);
	}
	pidfd_send_signal(command_pidfd, SIGKILL, nullptr, 0);
	_exit(0);
}

int witness_start(struct witness *witness, int command_pidfd)
{
	int channel[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel))
		return fail_errno("cannot make a socket pair");

	pid_t pid = fork();

	if (!pid)
		serve(channel[1], command_pidfd);

	int error = pid < 0 ? fail_errno("cannot fork") : 0;

	close(channel[1]);
	*witness = (struct witness){ pidfd_open(pid, 0), channel[0], pid };
	return error;
}

void witness_dismiss(struct witness *witness)
{
	if (!pidfd_send_signal(witness->pidfd, SIGKILL, nullptr, 0))
		waitid(P_PIDFD, witness->pidfd, &(siginfo_t){}, WEXITED);
	cleanup_fd(&witness->pidfd);
	cleanup_fd(&witness->channel);
}

void witness_ask(const struct witness *witness, int signal, pid_t sender)
{
	struct question question = { signal, sender };
	struct proc_stat stat;

	if (!proc_stat_of_pid(witness->pid, &stat) || stat.state == 'T')
		pidfd_send_signal(witness->pidfd, SIGCONT, nullptr, 0);
	send(witness->channel, &question, sizeof(question), MSG_NOSIGNAL);
}

bool witness_answer(const struct witness *witness, bool otherwise)
{
	recv(witness->channel, &otherwise, sizeof(otherwise), MSG_DONTWAIT);
	return otherwise;
}

void witness_stop(const struct witness *witness)
{
	pidfd_send_signal(witness->pidfd, SIGSTOP, nullptr, 0);
}

#include "launch/relay.h"

#include <fcntl.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/process.h"
#include "launch/witness.h"

#define CHECK_INTERVAL (100 * MILLISECOND)
/* Longer than bursar itself keeps a job stopped in order to read its stacks. */
#define SIGSTOP_DELAY (1500 * MILLISECOND)

struct relay {
	pid_t command, guardian;
	int pidfd; /* the command's */
	int signals;
	struct witness witness;
	/* The signal that the witness is being asked about. No other is read meanwhile. */
	struct signalfd_siginfo current;
	bool asking, is_copy;
	struct event *on_signal, *on_answer, *check;
	bool group_stopped; /* as by Ctrl-Z, and not continued since */
	int stop_signal;    /* the command has stopped of it, and we have yet to */
	uint64_t stopped_at;
	bool ended, interrupted;
	void (*notify)(void *context, int signal);
	void *context;
};

static int fatal_signal;

struct inherited relay_block_signals(void)
{
	struct inherited inherited;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &inherited.mask);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inherited.on_child);
	return inherited;
}

void relay_restore(const struct inherited *inherited)
{
	sigaction(SIGCHLD, &inherited->on_child, nullptr);
	sigprocmask(SIG_SETMASK, &inherited->mask, nullptr);
}

static sigset_t interrupts(void)
{
	sigset_t set;

	sigemptyset(&set);
	for (const int *signal = (int[]){ SIGHUP, SIGINT, SIGQUIT, SIGTERM, 0 }; *signal; signal++)
		sigaddset(&set, *signal);
	return set;
}

void relay_allow_interrupts(void)
{
	sigset_t set = interrupts();

	sigprocmask(SIG_UNBLOCK, &set, nullptr);
}

enum job_control job_control(void)
{
	auto_close int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (terminal < 0)
		return NO_JOB_CONTROL;

	auto_proc_list struct proc_list lineage = proc_lineage();
	const struct proc_stat *self = lineage.list.items;

	vec_foreach(above, &lineage.list)
		if (above->group != self->group && above->session == self->session)
			return above == self + 1 ? WHOLE_JOB : PART_OF_JOB;
		else if (above->group != self->group)
			return NO_JOB_CONTROL;
	/* /proc hides the rest, as it can hide other users' processes. */
	return getsid(0) != getpgrp() ? PART_OF_JOB : NO_JOB_CONTROL;
}

static void take_default_action(int number)
{
	sighandler_t before = signal(number, SIG_DFL);
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, number);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &one, nullptr);
	sigprocmask(SIG_BLOCK, &one, nullptr);
	signal(number, before);
}

/*
 * Without bursar the command would lead the process group, where setpgid(0, 0), as in timeout(1),
 * changes nothing. The group that it has made instead stands for ours.
 */
static bool has_split_off(const struct relay *relay)
{
	return !relay->ended && getpgrp() == getpid() && getpgid(relay->command) == relay->command;
}

static bool waits_for_terminal(int stop_signal)
{
	return stop_signal == SIGTTIN || stop_signal == SIGTTOU;
}

static bool group_waits_for_terminal(pid_t leader)
{
	struct proc_stat command;

	if (!proc_stat_of_pid(leader, &command))
		return false;

	auto_proc_list struct proc_list below = proc_descendants(command.id, nullptr);

	vec_foreach(process, &below.list)
		if (process->group == command.group && waits_for_terminal(process->stop_signal))
			return true;
	return false;
}

/* Only on demand, since the rest of our group, such as a pager, loses the terminal. */
static bool hand_over_terminal(const struct relay *relay)
{
	auto_close int terminal =
		has_split_off(relay) ? open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;

	return tcgetpgrp(terminal) == getpgrp() &&
	       (waits_for_terminal(relay->stop_signal) ||
		group_waits_for_terminal(relay->command)) &&
	       !tcsetpgrp(terminal, relay->command) && !kill(-relay->command, SIGCONT);
}

static void check_soon(struct relay *relay)
{
	struct timeval interval = to_timeval(CHECK_INTERVAL);

	evtimer_add(relay->check, &interval);
}

/* Where no shell waits to hear of a stop, bursar runs on, so that its budgets still fire. */
static void follow_stop(struct relay *relay)
{
	int signal = relay->stop_signal;
	struct proc_stat command;
	sigset_t pending;

	/* A signal that is yet to be read may be the CONT that ends this stop. */
	if (!signal || relay->asking || sigpending(&pending) || !sigisemptyset(&pending))
		return;
	if (proc_stat_of_pid(relay->command, &command) && command.state != 'T') {
		relay->stop_signal = 0;
		return;
	}
	if (hand_over_terminal(relay))
		return;
	if (job_control() < (relay->group_stopped ? PART_OF_JOB : WHOLE_JOB))
		return;
	if (signal == SIGSTOP && now_ns() - relay->stopped_at < SIGSTOP_DELAY) {
		check_soon(relay);
		return;
	}
	relay->stop_signal = 0;
	/* A run above excuses a stop only if all of the group has stopped. */
	witness_stop(&relay->witness);
	take_default_action(signal);
}

/* Nothing tells us when the command makes a group, or when a process below it stops. */
static void on_check(evutil_socket_t fd, short what, void *context)
{
	struct relay *relay = context;

	(void)fd, (void)what;
	if (relay->stop_signal)
		follow_stop(relay);
	else
		hand_over_terminal(relay);
	if (getpgrp() == getpid())
		check_soon(relay);
}

static void pass_on(const struct relay *relay, const struct signalfd_siginfo *info)
{
	siginfo_t queued = { .si_signo = (int)info->ssi_signo, .si_code = SI_QUEUE };

	queued.si_pid = (pid_t)info->ssi_pid;
	queued.si_uid = info->ssi_uid;
	memcpy(&queued.si_value, &info->ssi_ptr, sizeof(queued.si_value));
	if (pidfd_send_signal(relay->pidfd, queued.si_signo,
			      info->ssi_code == SI_QUEUE ? &queued : nullptr, 0) &&
	    errno != ESRCH)
		warn_user("cannot pass signal %d on to the command: %s", queued.si_signo,
			  strerror(errno));
}

static bool discard_pending(int signal)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, signal);
	return sigtimedwait(&one, nullptr, &(struct timespec){}) == signal;
}

static void ask(struct relay *relay, bool is_copy)
{
	relay->asking = true;
	relay->is_copy = is_copy;
	event_del(relay->on_signal);
	event_add(relay->on_answer, nullptr);
	witness_ask(&relay->witness, (int)relay->current.ssi_signo, (pid_t)relay->current.ssi_pid);
}

static void on_answer(evutil_socket_t fd, short what, void *context)
{
	struct relay *relay = context;
	const struct signalfd_siginfo *info = &relay->current;
	int signal = (int)info->ssi_signo;
	/* Without a witness, only the terminal's signals are known to go to the whole group. */
	bool to_group = witness_answer(&relay->witness, info->ssi_code == SI_KERNEL);
	bool is_for_command =
		!relay->is_copy && (!relay->guardian || (pid_t)info->ssi_pid != relay->guardian);

	(void)fd, (void)what;
	if (is_for_command && !to_group)
		pass_on(relay, info);
	else if (is_for_command && has_split_off(relay))
		kill(-relay->command, signal);
	if (signal == SIGCONT)
		relay->group_stopped = false;
	if (signal == SIGTSTP || waits_for_terminal(signal))
		relay->group_stopped |= to_group;
	/* Two that were merged while they were pending for the witness may be apart for us. */
	if (to_group && signal < SIGRTMIN && discard_pending(signal)) {
		ask(relay, true);
		return;
	}
	relay->asking = false;
	event_add(relay->on_signal, nullptr);
	follow_stop(relay);
}

/* Returns whether the signal came from outside. */
static bool take_note(struct relay *relay, const struct signalfd_siginfo *info)
{
	int signal = (int)info->ssi_signo;
	sigset_t set = interrupts();
	struct sigaction action;

	if (signal == SIGCHLD && info->ssi_code > 0) {
		relay->notify(relay->context, signal);
		return false;
	}
	/* The kernel names us as the sender of the PIPE or XFSZ that a write of ours causes. */
	if ((pid_t)info->ssi_pid == getpid())
		return false;
	if (sigismember(&set, signal) && !sigaction(signal, nullptr, &action) &&
	    action.sa_handler != SIG_IGN)
		relay->notify(relay->context, signal);
	relay->interrupted |= signal != SIGCONT && signal != SIGWINCH;
	return true;
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
	struct relay *relay = context;

	(void)what;
	if (read(fd, &relay->current, sizeof(relay->current)) > 0 &&
	    take_note(relay, &relay->current))
		ask(relay, false);
	follow_stop(relay);
}

int relay_new(struct relay **result, pid_t command, pid_t guardian)
{
	struct relay *relay = must(calloc(1, sizeof(*relay)));
	sigset_t all;

	sigfillset(&all);
	*relay = (struct relay){ command, guardian, pidfd_open(command, 0),
				 signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK),
				 .witness = { .pidfd = -1, .channel = -1 } };
	*result = relay;
	if (relay->pidfd < 0 || relay->signals < 0)
		return fail_errno("cannot watch for the command's signals");
	return witness_start(&relay->witness, relay->pidfd);
}

void relay_start(struct relay *relay, struct event_base *base,
		 void (*notify)(void *context, int signal), void *context)
{
	relay->notify = notify;
	relay->context = context;
	relay->on_signal =
		must(event_new(base, relay->signals, EV_READ | EV_PERSIST, on_signal, relay));
	relay->on_answer = must(event_new(base, relay->witness.channel, EV_READ, on_answer, relay));
	relay->check = must(evtimer_new(base, on_check, relay));
	event_add(relay->on_signal, nullptr);
	if (getpgrp() == getpid() && job_control() != NO_JOB_CONTROL)
		check_soon(relay);
}

void relay_command_changed(struct relay *relay, int status)
{
	struct signalfd_siginfo info;

	relay->stop_signal = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
	if (relay->stop_signal) {
		relay->stopped_at = now_ns();
		follow_stop(relay);
		return;
	}
	relay->ended = true;
	/* A signal to the group can end the command before we have read our own copy. */
	while (read(relay->signals, &info, sizeof(info)) > 0)
		take_note(relay, &info);
	/* A program that reads Ctrl-C as a key sends INT to itself alone. */
	if (WIFSIGNALED(status) && (relay->interrupted || WTERMSIG(status) == SIGINT))
		fatal_signal = WTERMSIG(status);
}

void relay_free(struct relay *relay)
{
	if (!relay)
		return;
	if (relay->on_signal) {
		event_free(relay->on_signal);
		event_free(relay->on_answer);
		event_free(relay->check);
	}
	witness_dismiss(&relay->witness);
	cleanup_fd(&relay->signals);
	cleanup_fd(&relay->pidfd);
	free(relay);
}

void relay_end_as_command(int exit_status)
{
	if (!fatal_signal || exit_status != 128 + fatal_signal)
		return;
	/* Our core dump would overwrite the command's. */
	prctl(PR_SET_DUMPABLE, 0);
	take_default_action(fatal_signal);
}

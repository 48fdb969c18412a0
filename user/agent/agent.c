#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/call.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "agent/internal.h"
#include "spans/spans.h"

struct report *agent_close_job(struct agent *agent, struct job *job)
{
	if (agent->spans)
		spans_close(agent->spans, job);
	job_stop(job);

	struct report *report = job_take_report(job);

	report_finish(report);
	return report;
}

void agent_retire_job(struct agent *agent, struct job *job)
{
	struct account_status account = account_status(agent->core->engine, job_account(job));

	/* Any other hands its losses to its parent. */
	for (int kind = 0; kind < LOSS_COUNT && !account.parent; kind++)
		agent->lost[kind] += account.lost[kind];
	job_free(job);
}

int agent_start_job(struct agent *agent, const struct job_setup *setup, uid_t user,
		    struct job **job)
{
	int error = job_start(agent->core, setup, job);

	/* A sidecar has no clients to keep room for. */
	if (!error && agent->setup.socket)
		error = account_charge_user(agent->core->engine, job_account(*job), user);
	if (error)
		job_free(take(*job));
	return error;
}

void agent_check_drained(struct agent *agent)
{
	if (agent->draining && !client_jobs_connections(agent->client_jobs))
		event_base_loopbreak(agent->core->base);
}

static int read_policy(const struct agent_setup *setup, struct agent_policy *policy)
{
	int error = setup->policy ? agent_policy_read(policy, setup->policy) : 0;

	if (!error && setup->sidecar && !agent_policy_has_watch(policy))
		agent_policy_watch_neighbours(policy);
	return error;
}

static void reload(struct agent *agent)
{
	struct agent_policy policy = {};

	agent->policy_stale =
		read_policy(&agent->setup, &policy) || watches_set(agent->watches, &policy);
	if (agent->policy_stale) {
		journal_write(agent->journal, "reload_failed",
			      json_pack("{so}", "error", json_text(failure())));
		agent_policy_free(&policy);
		return;
	}
	agent_policy_free(&agent->policy);
	agent->policy = policy;
	journal_write(agent->journal, "reloaded",
		      json_pack("{so}", "policy", json_text(agent->setup.policy)));
}

/* A successor needs the socket's name and the port, and watches the same processes itself. */
static void drain(struct agent *agent)
{
	agent->draining = true;
	if (agent->server)
		server_withdraw(agent->server);
	http_free(take(agent->http));
	watches_free(take(agent->watches));
	journal_write(agent->journal, "draining",
		      json_pack("{sI}", "clients",
				(json_int_t)client_jobs_connections(agent->client_jobs)));
	agent_check_drained(agent);
}

static void on_signal(evutil_socket_t signal, short what, void *argument)
{
	struct agent *agent = argument;

	(void)what;
	if (!agent->draining)
		(signal == SIGHUP ? reload : drain)(agent);
	else if (signal == SIGINT)
		event_base_loopbreak(agent->core->base);
}

static void remove_stale_sockets(const char *path)
{
	auto_free char *pattern = format_string("%s.????????", path);
	glob_t found = {};

	glob(pattern, GLOB_NOSORT, nullptr, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		server_remove_stale(found.gl_pathv[i]);
	globfree(&found);
}

/* Jobs are given a name that stays this agent's while it drains and a successor has the other. */
static int open_socket(struct agent *agent, const char *path)
{
	auto_free char *folder = must(strdup(path));
	uint32_t salt = now_ns();

	(void)!getrandom(&salt, sizeof(salt), GRND_NONBLOCK);

	auto_free char *own = format_string("%s.%08x", path, salt);
	mode_t mask = umask(022);

	mkdir(dirname(folder), 0755);
	umask(mask);
	remove_stale_sockets(path);
	agent->server = server_new(agent->core->base, own);
	if (!agent->server)
		return -EADDRNOTAVAIL;

	int error = server_publish(agent->server, path, agent->setup.take_over);

	if (error == -EEXIST)
		return fail(EEXIST,
			    "%s is taken; if by an agent, send it TERM first or use --take-over",
			    path);
	server_share_among_users(agent->server);
	agent->spans = spans_new(agent->core, agent->server);
	agent->client_jobs = client_jobs_new(agent);
	return error;
}

static int open_core(struct agent *agent)
{
	const struct engine_setup engine = {
		.fd_source = agent->setup.fd_source,
		.capacity = agent->setup.capacity ?: AGENT_CAPACITY,
		.accounts = agent->accounts,
		.resident = true,
		.leaks = true,
	};
	static const int signals[] = { SIGHUP, SIGTERM, SIGINT };
	int error = core_open(&agent->core, &engine);

	for (size_t i = 0; i < ARRAY_SIZE(signals) && !error; i++) {
		agent->signals[i] =
			must(evsignal_new(agent->core->base, signals[i], on_signal, agent));
		event_add(agent->signals[i], nullptr);
	}
	return error;
}

static unsigned own_pid_depth(void)
{
	auto_close int dir = open("/proc/self", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	auto_facts struct facts own = {};

	facts_read(&own, dir);
	return own.pid_depth;
}

/* As sd_notify(3), so that a runner's unit can be ordered after the socket is there. */
static void tell_systemd(const char *state)
{
	const char *address = getenv("NOTIFY_SOCKET");
	struct sockaddr_un name;
	int length = address ? socket_name(address, &name) : -1;
	auto_close int fd = length < 0 ? -1 : socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd >= 0)
		sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&name, length);
}

static int start(struct agent *agent)
{
	const struct agent_setup *setup = &agent->setup;
	int error = read_policy(setup, &agent->policy) ?: open_core(agent);

	if (error)
		return error;
	agent->pid_depth = own_pid_depth();
	agent->journal = journal_new(agent->core->base, STDOUT_FILENO);
	agent->watches = watches_new(agent);
	error = watches_set(agent->watches, &agent->policy);
	if (!error && setup->listen) {
		agent->http = http_new(agent->core->base, setup->listen,
				       &(struct http_pages){ metrics_write, agent });
		error = agent->http ? 0 : -EADDRNOTAVAIL;
	}
	/* Last, so that an agent that cannot start takes the name from no other. */
	return error || !setup->socket ? error : open_socket(agent, setup->socket);
}

static void stop(struct agent *agent)
{
	http_free(agent->http);
	agent->stopping = true;
	server_free(agent->server);
	client_jobs_free(agent->client_jobs);
	watches_free(agent->watches);
	if (agent->spans)
		spans_free(agent->spans);
	journal_free(agent->journal);
	for (size_t i = 0; i < ARRAY_SIZE(agent->signals) && agent->signals[i]; i++)
		event_free(agent->signals[i]);
	core_close(agent->core);
	agent_policy_free(&agent->policy);
}

int agent_serve(const struct agent_setup *setup)
{
	struct agent agent = { .setup = *setup,
			       .accounts = setup->socket ? AGENT_ACCOUNTS : 2 * AGENT_TARGETS_MAX };

	signal(SIGPIPE, SIG_IGN);
	core_make_urgent();

	int error = start(&agent);

	if (!error) {
		journal_write(agent.journal, "ready",
			      json_pack("{ss so so so ss}", "version", BURSAR_VERSION, "socket",
					json_text(setup->socket), "listen",
					json_text(agent.http ? http_address(agent.http) : nullptr),
					"policy", json_text(setup->policy), "fd_source",
					engine_fd_source(agent.core->engine)));
		tell_systemd("READY=1");
		event_base_dispatch(agent.core->base);
	}
	stop(&agent);
	return error;
}

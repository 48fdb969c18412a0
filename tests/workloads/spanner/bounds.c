/* The scenes of spanner that use Watch, Within and Guard. */
#include "spanner.h"

#define CPU_BUDGET (100 * BURSAR_MILLISECOND)

static pthread_barrier_t span_ended;

static FRAME void run_away(void *unused)
{
	(void)unused;
	spin_ms(LIFETIME_MS / 4);
}

static FRAME void swell(void)
{
	static char *volatile block;

	for (int mib = 0; mib < 400; mib++) {
		block = malloc(1 << 20);
		for (int at = 0; at < 1 << 20; at += 4096)
			block[at] = 1;
		spin_ms(5);
	}
}

void watch_cpu(void)
{
	struct bursar_span *span;

	must(bursar_watch("watched", CPU_BUDGET, 0, &span));
	run_away(NULL);
}

void watch_memory(void)
{
	struct bursar_span *span;

	must(bursar_watch("watched", 0, 32 << 20, &span));
	swell();
}

void watch_sleep(void)
{
	struct bursar_span_options options = BURSAR_INIT(options);
	struct bursar_span *span;

	options.flags = BURSAR_KILL;
	options.more = (const char *[]){ "blocked=300ms", NULL };
	must(bursar_span_begin("watched", &options, &span));
	park(NULL);
}

/* Once it has ended, its budget must not reach the thread that it leaves behind. */
static void *spin_on(void *unused)
{
	pthread_barrier_wait(&span_ended);
	spin_ms(300);
	return unused;
}

void watch_and_pass(void)
{
	struct bursar_span *span;

	pthread_barrier_init(&span_ended, NULL, 2);
	must(bursar_watch("watched", 2 * CPU_BUDGET, 32 << 20, &span));

	pthread_t thread = start_thread(spin_on, NULL);

	end("watched", span);
	pthread_barrier_wait(&span_ended);
	pthread_join(thread, NULL);
}

static void *spin_a_while(void *unused)
{
	spin_ms(200);
	return unused;
}

static void delegate(void *unused)
{
	pthread_join(start_thread(spin_a_while, unused), NULL);
}

void within(void)
{
	struct bursar_result result = BURSAR_INIT(result);

	must(bursar_within(CPU_BUDGET, delegate, NULL, &result));
	show("delegating", &result);
	must(bursar_within(CPU_BUDGET, run_away, NULL, &result));
	show("running away", &result);
}

static int guarded(void *status)
{
	if (!status) {
		fork();
		run_away(NULL);
	}
	return 7;
}

void guard(void)
{
	struct bursar_result result = BURSAR_INIT(result);

	must(bursar_guard("brief", 10 * CPU_BUDGET, guarded, "", &result));
	show("brief", &result);
	printf("status %d\n", WEXITSTATUS(result.status));
	must(bursar_guard("endless", CPU_BUDGET, guarded, NULL, &result));
	show("endless", &result);
}

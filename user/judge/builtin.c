#include "judge/builtin.h"

#include <pthread.h>

const struct builtin_rule builtin_rules[] = {
	{ "Go: the poller", "kind=epoll|pipe|eventfd stack=runtime.netpollinit" },
	{ "Go: the CPU quota that it watches", "kind=file stack=runtime.defaultGOMAXPROCSInit" },
	{ "Go: the pool of pipes for splicing", "kind=pipe stack=internal/poll.newPipe" },
	{ "Go: the scheduler's threads",
	  "kind=thread stack=runtime.newosproc|runtime.clone|_cgo_sys_thread_start|"
	  "_cgo_try_pthread_create|(cgo)" },
	{ "Go: its threads under check, which has no stacks", "kind=thread runtime=go stack!=*" },

	{ "libuv: a loop's own fds and rings",
	  "kind=epoll|pipe|eventfd|io_uring|map stack=uv_loop_init" },
	{ "libuv: the loop's one watcher of files", "kind=inotify stack=uv_fs_event_start" },
	{ "libuv: the spare fd for when fds run out, and its copies of the terminal",
	  "kind=device stack=uv_tcp_init|uv_tcp_init_ex|uv_pipe_init|uv_tty_init" },
	{ "c-ares: its source of randomness", "path=/dev/urandom stack=ares_init_options" },
	{ "libuv and Node.js: the pools of threads, and the inspector's",
	  "kind=thread stack=uv__work_submit|node::NodePlatform::NodePlatform|"
	  "node::inspector::Agent::Start" },

	{ "Python: the standard input of a worker of multiprocessing",
	  "kind=device path=/dev/null exe=python* parent=python*" },
	{ "Python: a spawned worker's watch on its parent",
	  "kind=pipe stack=_Py_dup stack!=*PyRun_*File* parent=python*" },
	{ "Python: the heap that multiprocessing's shared values come from",
	  "kind=file|map exe=python* path=pym-*" },

	{ "sudo: its line to the audit log", "kind=socket exe=sudo stack=audit_open" },
	{ "Shells: the script, and copies that they keep to undo a redirection",
	  "exe=bash|dash|sh cloexec=yes fd=??|???" },

	{ "JVM: the module image and the class path",
	  "kind=file|map exe=java path=*/lib/modules|*.jar" },
	{ "JVM: the sources of SecureRandom",
	  "exe=java path=/dev/random|/dev/urandom stack=InstanceKlass::call_class_initializer" },
	{ "JVM: the socket that it closes channels with",
	  "kind=socket "
	  "stack=Java_sun_nio_ch_*DispatcherImpl_init|Java_sun_nio_ch_UnixDispatcher_init" },
	{ "JVM: its performance counters", "kind=map exe=java path=*/hsperfdata_*" },
	{ "JVM: the threads that Java code did not start",
	  "kind=thread stack=os::create_thread|CallJavaMainInNewThread stack!=JVM_StartThread" },
	{ "JVM: compilers and collectors that start late, which check knows by name",
	  "kind=thread exe=java name=C? CompilerThre*|GC Thread#*|G1 *" },
	{ "JVM: the threads of the standard library",
	  "kind=thread exe=java name=Finalizer|Reference Handler|Common-Cleaner|process reaper*|"
	  "ForkJoinPool.commonPool" },

	{ "glibc: the helper threads of timers and asynchronous I/O",
	  "kind=thread stack=timer_create|aio_read|aio_write|lio_listio" },
	{ "glibc: the cache of character sets", "kind=map path=gconv-modules.cache" },
	{ nullptr, nullptr },
};

static struct rules parsed;

static void parse(void)
{
	for (const struct builtin_rule *row = builtin_rules; row->rule; row++)
		if (rules_add_for(&parsed, row->rule, RULE_FOR_LEAKS))
			abort();
}

const struct rules *builtin_rules_parsed(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, parse);
	return &parsed;
}

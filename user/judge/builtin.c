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
	{ "Go: its one poller, under check", "kind=epoll runtime=go stack!=* most=1" },
	{ "Go: what wakes that poller, under check", "kind=eventfd runtime=go stack!=* most=1" },

	{ "libuv: a loop's own fds and rings",
	  "kind=epoll|pipe|eventfd|io_uring|map stack=uv_loop_init" },
	{ "libuv: the loop's one watcher of files", "kind=inotify stack=uv_fs_event_start" },
	{ "libuv: the spare fd for when fds run out, and its copies of the terminal",
	  "kind=device stack=uv_tcp_init|uv_tcp_init_ex|uv_pipe_init|uv_tty_init" },
	{ "Node.js: its lines to a child, which process.exit() gives it no time to close",
	  "kind=socket when=exit exe=node|nodejs stack=uv_spawn" },
	{ "c-ares: its source of randomness", "path=/dev/urandom stack=ares_init_options" },
	{ "libuv and Node.js: the pools of threads, and the inspector's",
	  "kind=thread stack=uv__work_submit|node::NodePlatform::NodePlatform|"
	  "node::inspector::Agent::Start" },

	{ "Node.js: the pool of threads under check, which knows it by name",
	  "kind=thread exe=node|nodejs stack!=* name=libuv-worker|node|nodejs" },
	{ "Node.js: its one watcher of files, under check",
	  "kind=inotify exe=node|nodejs stack!=* most=1" },
	{ "Node.js: its one spare fd, under check",
	  "path=/dev/null fd!=0|1|2 exe=node|nodejs stack!=* most=1" },
	{ "Node.js: its copies of the terminal, under check",
	  "path=/dev/pts/* fd!=0|1|2 exe=node|nodejs stack!=* most=3" },
	{ "Node.js: c-ares' one source of randomness, under check",
	  "path=/dev/urandom exe=node|nodejs stack!=* most=1" },

	{ "Python: the standard input of a worker of multiprocessing",
	  "path=/dev/null caller=_close_stdin caller=multiprocessing/util.py" },
	{ "Python: a worker's watch on its parent, and the fork server's own pipes",
	  "kind=pipe caller=spawn_main|_serve_one|main|ensure_running "
	  "caller=multiprocessing/spawn.py|multiprocessing/forkserver.py" },
	{ "Python: the pipe to multiprocessing's resource tracker",
	  "kind=pipe caller=multiprocessing/resource_tracker.py" },
	{ "Python: the resource tracker and the fork server, which end with their parent",
	  "kind=proc caller=spawnv_passfds stack=ensure_running|_ensure_running_and_write" },
	{ "Python: the pipes of Process objects that last to the end, which it never finalizes",
	  "kind=pipe when=exit caller=multiprocessing/popen_*.py|multiprocessing/forkserver.py" },
	{ "Python: the locks that a worker was given",
	  "kind=map when=exit caller=__setstate__ caller=multiprocessing/synchronize.py" },
	{ "Python: the sockets of a manager's server",
	  "kind=socket when=exit stack=_run_server|accepter module=multiprocessing/managers.py "
	  "module=multiprocessing/connection.py stack!=Client" },
	{ "Python: the threads of a manager's server",
	  "kind=thread when=exit stack=serve_forever|accepter module=multiprocessing/managers.py "
	  "stack!=serve_client|handle_request" },
	{ "Python: the source that a daemon thread was just reading for a traceback",
	  "kind=file when=exit caller=tokenize.py module=linecache.py" },
	{ "Python, if its frames cannot be read: a worker's standard input",
	  "path=/dev/null caller=(Python* parent=python*" },
	{ "Python, if its frames cannot be read: a spawned worker's watch on its parent",
	  "kind=pipe caller=(Python* stack=_Py_dup stack!=*PyRun_*File* parent=python*" },
	{ "Python: a thread that has finished, which join() does not wait to see gone",
	  "kind=returned caller=threading.py" },
	{ "Python: the default loop of asyncio",
	  "kind=epoll|socket stack=get_event_loop stack=new_event_loop module=asyncio/events.py" },
	{ "pytest-asyncio: the spare loop that it leaves for the next test",
	  "kind=epoll|socket stack=pytest_fixture_post_finalizer|_provide_clean_event_loop "
	  "stack=new_event_loop module=pytest_asyncio/plugin.py" },
	{ "joblib: the pool of workers that it keeps for the next call",
	  "module=joblib/externals/loky/* stack!=_process_worker" },
	{ "Python: the heap that multiprocessing's shared values come from",
	  "kind=file|map exe=python* path=pym-*" },

	{ "Ruby: what wakes its threads", "kind=eventfd|epoll caller=libruby*|bin/ruby*" },
	{ "Ruby: its timer thread", "kind=thread stack=rb_thread_create_timer_thread" },
	{ "Ruby: that thread under check, where a fork has renewed it",
	  "kind=thread exe=ruby* name=ruby* stack!=* most=2" },
	{ "Ruby: the native threads that it keeps for reuse, having ended the program's at exit",
	  "kind=thread when=exit caller=libruby*|bin/ruby*" },

	{ "Rust: a scoped thread, which its scope does not wait to see gone",
	  "kind=thread when=exit stack=*spawn_scoped*" },

	{ "Autoconf and libtool: the log and the copies of the standard fds",
	  "exe=bash|dash|sh script=configure|config.status|libtool when=exit" },
	{ "sudo: its line to the audit log", "kind=socket exe=sudo stack=audit_open" },
	{ "Shells: the script, and copies that they keep to undo a redirection",
	  "exe=bash|dash|sh cloexec=yes fd=??|???" },
	{ "Shells: a copy of a stream that they were given, as from `exec 3>&1`",
	  "exe=bash|dash|sh when=exit fd=? shared=yes" },
	{ "Shells: the same, for a pipe that has no other copy left",
	  "exe=bash|dash|sh when=exit fd=? kind=pipe path=pipe:*" },

	{ "JVM: the module image and the class path",
	  "kind=file|map exe=java path=*/lib/modules|*.jar" },
	{ "JVM: the sources of SecureRandom",
	  "exe=java path=/dev/random|/dev/urandom stack=InstanceKlass::call_class_initializer" },
	{ "JVM: the same, where compiled code hides the rest of the stack, or under check",
	  "exe=java path=/dev/random stack!=JavaCalls::call_helper most=1" },
	{ "JVM: likewise", "exe=java path=/dev/urandom stack!=JavaCalls::call_helper most=1" },
	{ "JVM: the pipes to a child, which a daemon thread closes once the child has ended",
	  "kind=pipe when=exit stack=Java_java_lang_ProcessImpl_forkAndExec" },
	{ "JVM: the socket that it closes channels with",
	  "kind=socket "
	  "stack=Java_sun_nio_ch_*DispatcherImpl_init|Java_sun_nio_ch_UnixDispatcher_init" },
	{ "JVM: that socket under check", "exe=java path=unix path!=unix ?* stack!=* most=1" },
	{ "JVM: its performance counters", "kind=map exe=java path=*/hsperfdata_*" },
	{ "JVM: the threads that Java code did not start",
	  "kind=thread stack=os::create_thread|CallJavaMainInNewThread stack!=JVM_StartThread" },
	{ "JVM: compilers and collectors that start late, which check knows by name",
	  "kind=thread exe=java name=C? CompilerThre*|GC Thread#*|G1 *|ZWorker*|Shenandoah*|"
	  "Attach Listener" },
	{ "JVM: the threads of the standard library",
	  "kind=thread exe=java name=Finalizer|Reference Handler|Common-Cleaner|process reaper*|"
	  "ForkJoinPool.commonPool" },

	{ "Linux: the workers of io_uring under check, which knows them by name",
	  "kind=thread name=iou-wrk-*|iou-sqp-* stack!=*" },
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

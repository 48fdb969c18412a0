#include "config/builtin.h"

#include <stddef.h>

const struct builtin_rule builtin_rules[] = {
	{ "Go: the poller", "kind=epoll|pipe|eventfd stack=runtime.netpollinit" },
	{ "Go: the scheduler's threads",
	  "kind=thread stack=runtime.newosproc|runtime.clone|_cgo_sys_thread_start" },
	{ "Go: its threads under check, which has no stacks", "kind=thread runtime=go stack!=*" },
	{ "libuv: a loop's own fds", "kind=epoll|pipe|eventfd|io_uring stack=uv_loop_init" },
	{ "bash: the script", "kind=file fd=255 exe=bash" },
	{ "JVM: the module image", "kind=file|map path=*/lib/modules exe=java" },
	{ "glibc: the cache of character sets", "kind=map path=gconv-modules.cache" },
	{ NULL, NULL },
};

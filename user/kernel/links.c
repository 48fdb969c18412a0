#include "kernel/links.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>

int links_add(struct links *links, struct bpf_link *link)
{
	if (!link)
		return -errno;
	*vec_push(&links->list) = link;
	return 0;
}

/* The newest first, so that none of ours is the younger program that stays. */
static void *destroy_all(void *context)
{
	struct links *links = context;

	while (links->list.count)
		bpf_link__destroy(links->list.items[--links->list.count]);
	vec_free(&links->list);
	return nullptr;
}

void links_wait(struct links *links)
{
	if (links->closing)
		pthread_join(links->closer, nullptr);
	links->closing = false;
}

void links_close(struct links *links)
{
	links_wait(links);
	destroy_all(links);
}

void links_close_in_thread(struct links *links)
{
	links_wait(links);
	links->closing = !pthread_create(&links->closer, nullptr, destroy_all, links);
	if (!links->closing)
		destroy_all(links);
}

void links_move(struct links *to, struct links *from)
{
	links_wait(from);
	vec_foreach(link, &from->list)
		*vec_push(&to->list) = *link;
	vec_free(&from->list);
}

/* Keeps only the links and `parent` open, and exits once the parent has closed its copies. */
[[noreturn]] static void hold(const struct links *links, int parent)
{
	int highest = parent;
	char nothing;

	prctl(PR_SET_NAME, "bursar-detach");
	vec_foreach(link, &links->list)
		highest = MAX(highest, bpf_link__fd(*link));
	for (int fd = 0; fd < highest; fd++) {
		bool keep = fd == parent;

		vec_foreach(link, &links->list)
			keep |= fd == bpf_link__fd(*link);
		if (!keep)
			close(fd);
	}
	closefrom(highest + 1);
	shutdown(parent, SHUT_WR);
	TEMP_FAILURE_RETRY(read(parent, &nothing, 1));
	_exit(0);
}

void links_close_in_child(struct links *links)
{
	int ends[2];
	char nothing;

	links_wait(links);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
		destroy_all(links);
		return;
	}
	if (!fork())
		hold(links, ends[1]);
	close(ends[1]);
	/* If the fork failed this returns at once, and ours are the last copies. */
	TEMP_FAILURE_RETRY(read(ends[0], &nothing, 1));
	destroy_all(links);
	close(ends[0]);
}

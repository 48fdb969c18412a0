#include "leaks/wording.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"

static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? nullptr : text + strlen(prefix);
}

char *fd_kind(mode_t mode, const char *path)
{
	const char *name = after(path, "anon_inode:");

	if (name) {
		name += *name == '[';
		return must(after(name, "eventpoll") ? strdup("epoll")
						     : strndup(name, strcspn(name, "]")));
	}
	return must(strdup(S_ISSOCK(mode)		    ? "socket"
			   : S_ISFIFO(mode)		    ? "pipe"
			   : S_ISDIR(mode)		    ? "directory"
			   : S_ISCHR(mode) || S_ISBLK(mode) ? "device"
			   : after(path, "/memfd:")	    ? "memfd"
							    : "file"));
}

static void put_endpoint(FILE *out, const char *before, int family, const void *address, int port)
{
	char text[INET6_ADDRSTRLEN];

	inet_ntop(family, address, text, sizeof(text));
	fprintf(out, family == AF_INET6 ? "%s[%s]:%d" : "%s%s:%d", before, text, port);
}

static void put_internet(FILE *out, const struct socket_facts *facts)
{
	fputs(facts->type == SOCK_STREAM ? "tcp" : facts->type == SOCK_DGRAM ? "udp" : "raw", out);
	if (!facts->local_port || facts->type == SOCK_RAW)
		return;
	put_endpoint(out, " ", facts->family, facts->local, facts->local_port);
	if (facts->state == TCP_LISTEN)
		fputs(" (listening)", out);
	else if (facts->remote_port)
		put_endpoint(out, " -> ", facts->family, facts->remote, facts->remote_port);
}

static void put_unix(FILE *out, const char *name, size_t length)
{
	if (length && *name)
		length = strnlen(name, length);
	fputs(length ? "unix " : "unix", out);
	for (size_t i = 0; i < length; i++)
		fputc(name[i] ?: '@', out);
}

char *socket_wording(const struct socket_facts *facts, const char *name, size_t length)
{
	char *text = nullptr;
	FILE *out = open_text(&text);

	if (facts->family == AF_INET || facts->family == AF_INET6)
		put_internet(out, facts);
	else if (facts->family == AF_UNIX)
		put_unix(out, name, length);
	else
		fputs(facts->family == AF_NETLINK  ? "netlink"
		      : facts->family == AF_PACKET ? "packet"
						   : "socket",
		      out);
	fclose(out);
	return text;
}

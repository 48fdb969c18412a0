#include "leaks/sockets.h"

#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/xattr.h>

#include "base/memory.h"
#include "base/procfs.h"
#include "base/text.h"
#include "leaks/wording.h"

static const struct protocol {
	const char *name; /* the kernel's */
	int family, type;
	const char *table;
} protocols[] = {
	{ "TCP", AF_INET, SOCK_STREAM, "net/tcp" }, { "TCPv6", AF_INET6, SOCK_STREAM, "net/tcp6" },
	{ "UDP", AF_INET, SOCK_DGRAM, "net/udp" },  { "UDPv6", AF_INET6, SOCK_DGRAM, "net/udp6" },
	{ "UNIX", AF_UNIX, 0, "net/unix" },	    { "RAW", AF_INET, SOCK_RAW, NULL },
	{ "RAWv6", AF_INET6, SOCK_RAW, NULL },	    { "NETLINK", AF_NETLINK, 0, NULL },
	{ "PACKET", AF_PACKET, 0, NULL },	    { "", AF_UNSPEC, 0, NULL },
};

/* Asked of the socket itself: one that is neither connected nor listening is in no table. */
static const struct protocol *protocol_of(int dir, const json_t *fd)
{
	auto_free char *path = format_string("/proc/self/fd/%d/fd/%lld", dir,
					     json_integer_value(json_object_get(fd, "fd")));
	const struct protocol *protocol = protocols;
	char name[32] = "";

	getxattr(path, "system.sockprotoname", name, sizeof(name) - 1);
	name[strcspn(name, "-")] = '\0'; /* UNIX-STREAM */
	while (*protocol->name && strcmp(protocol->name, name) != 0)
		protocol++;
	return protocol;
}

static const char *column(const char *line, int index)
{
	for (line += strspn(line, " "); index--; line += strspn(line, " "))
		line += strcspn(line, " ");
	return line;
}

/* "0100007F:1F90": the address in words of the host's byte order, and the port. */
static __u16 read_endpoint(const char *at, __u8 address[16])
{
	for (int i = 0; i < 16 && strspn(at, "0123456789ABCDEF") >= 8; i += 4, at += 8) {
		char digits[9] = "";
		uint32_t word = strtoul(memcpy(digits, at, 8), NULL, 16);

		memcpy(address + i, &word, sizeof(word));
	}
	return *at == ':' ? strtoul(at + 1, NULL, 16) : 0;
}

/* With `line` NULL, what can be said without a row. */
static void describe(json_t *fd, const struct protocol *protocol, const char *line)
{
	struct socket_facts facts = { .family = protocol->family, .type = protocol->type };
	const char *name = line && facts.family == AF_UNIX ? column(line, 7) : "";

	if (line && facts.family != AF_UNIX) {
		facts.local_port = read_endpoint(column(line, 1), facts.local);
		facts.remote_port = read_endpoint(column(line, 2), facts.remote);
		facts.state = strtoul(column(line, 3), NULL, 16);
	}

	auto_free char *text = socket_wording(&facts, name, strlen(name));

	json_object_set_new(fd, "path", json_text(text));
}

static void read_table(int dir, const struct protocol *protocol, const json_t *by_inode)
{
	auto_free char *table = procfs_read(dir, protocol->table, NULL);

	for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
		const char *inode = column(line, protocol->family == AF_UNIX ? 6 : 9);
		json_t *fds = json_object_getn(by_inode, inode, strcspn(inode, " "));

		for (size_t i = 0; i < json_array_size(fds); i++)
			describe(json_array_get(fds, i), protocol, line);
	}
}

void sockets_describe(int dir, json_t *fds)
{
	json_auto_t *by_inode = json_object();
	bool used[ARRAY_SIZE(protocols)] = { 0 };
	char inode[24];
	json_t *fd;
	size_t i;

	json_array_foreach(fds, i, fd) {
		if (sscanf(json_string_value(json_object_get(fd, "path")), "socket:[%23[0-9]",
			   inode) != 1)
			continue;

		const struct protocol *protocol = protocol_of(dir, fd);

		if (!json_object_get(by_inode, inode))
			json_object_set_new(by_inode, inode, json_array());
		json_array_append(json_object_get(by_inode, inode), fd);
		describe(fd, protocol, NULL);
		used[protocol - protocols] = true;
	}
	for (i = 0; i < ARRAY_SIZE(protocols); i++)
		if (used[i] && protocols[i].table)
			read_table(dir, &protocols[i], by_inode);
}

/* An IPv6 socket may serve an IPv4 client, under a mapped address. */
static bool is_endpoint(const char *at, int family, const __u8 *address, int of_family, int port)
{
	__u8 found[16] = { 0 };

	if (read_endpoint(at, found) != port)
		return false;
	if (family == of_family)
		return !memcmp(found, address, family == AF_INET ? 4 : 16);
	return !memcmp(found + (family == AF_INET ? 0 : 12), address + (family == AF_INET ? 12 : 0),
		       4);
}

static bool is_listener_for(const char *line, int family, const struct socket_facts *near)
{
	static const __u8 any[16];
	const char *local = column(line, 1);

	return strtoul(column(line, 3), NULL, 16) == TCP_LISTEN &&
	       (is_endpoint(local, family, near->remote, near->family, near->remote_port) ||
		is_endpoint(local, family, any, family, near->remote_port));
}

unsigned long long sockets_far_end(int dir, const struct socket_facts *near)
{
	for (const struct protocol *protocol = protocols; protocol->type == SOCK_STREAM;
	     protocol++) {
		auto_free char *table = procfs_read(dir, protocol->table, NULL);
		unsigned long long listener = 0;

		/* The kernel lists the listeners first. */
		for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
			unsigned long long inode = strtoull(column(line, 9), NULL, 10);

			if (is_listener_for(line, protocol->family, near))
				listener = inode;
			else if (is_endpoint(column(line, 1), protocol->family, near->remote,
					     near->family, near->remote_port) &&
				 is_endpoint(column(line, 2), protocol->family, near->local,
					     near->family, near->local_port))
				return inode ?: listener;
		}
	}
	return 0;
}

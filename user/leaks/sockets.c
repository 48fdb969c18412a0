#include "leaks/sockets.h"

#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/xattr.h>

#include "base/memory.h"
#include "base/procfs.h"
#include "leaks/wording.h"

static const struct protocol {
	const char *name; /* the kernel's */
	int family, type;
	const char *table;
} protocols[] = {
	{ "TCP", AF_INET, SOCK_STREAM, "net/tcp" }, { "TCPv6", AF_INET6, SOCK_STREAM, "net/tcp6" },
	{ "UDP", AF_INET, SOCK_DGRAM, "net/udp" },  { "UDPv6", AF_INET6, SOCK_DGRAM, "net/udp6" },
	{ "UNIX", AF_UNIX, 0, "net/unix" },	    { "RAW", AF_INET, SOCK_RAW, nullptr },
	{ "RAWv6", AF_INET6, SOCK_RAW, nullptr },   { "NETLINK", AF_NETLINK, 0, nullptr },
	{ "PACKET", AF_PACKET, 0, nullptr },	    { "", AF_UNSPEC, 0, nullptr },
};

struct socket_row {
	uint64_t inode;
	const char *line;
};

struct socket_tables {
	struct socket_table {
		char *text;
		VEC(struct socket_row) rows; /* by inode */
	} of[ARRAY_SIZE(protocols)];
};

/* Asked of the socket itself: one that is neither connected nor listening is in no table. */
static const struct protocol *protocol_of(int dir, int fd)
{
	auto_free char *path = format_string("/proc/self/fd/%d/fd/%d", dir, fd);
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
		uint32_t word = strtoul(memcpy(digits, at, 8), nullptr, 16);

		memcpy(address + i, &word, sizeof(word));
	}
	return *at == ':' ? strtoul(at + 1, nullptr, 16) : 0;
}

/* With `line` nullptr, what can be said without a row. */
static char *describe(const struct protocol *protocol, const char *line)
{
	struct socket_facts facts = { .family = protocol->family, .type = protocol->type };
	const char *name = line && facts.family == AF_UNIX ? column(line, 7) : "";

	if (line && facts.family != AF_UNIX) {
		facts.local_port = read_endpoint(column(line, 1), facts.local);
		facts.remote_port = read_endpoint(column(line, 2), facts.remote);
		facts.state = strtoul(column(line, 3), nullptr, 16);
	}
	return socket_wording(&facts, name, strlen(name));
}

static int by_inode(const void *a, const void *b)
{
	return ORDER(((const struct socket_row *)a)->inode, ((const struct socket_row *)b)->inode);
}

static void read_table(struct socket_table *table, int dir, const struct protocol *protocol)
{
	int inode_column = protocol->family == AF_UNIX ? 6 : 9;

	table->text = procfs_read(dir, protocol->table, nullptr) ?: must(strdup(""));
	for (char *rest = table->text, *line; (line = strsep(&rest, "\n"));)
		*vec_push(&table->rows) =
			(struct socket_row){ strtoull(column(line, inode_column), nullptr, 10),
					     line };
	vec_sort(&table->rows, by_inode);
}

char *socket_describe(struct socket_tables **tables, int dir, int fd, uint64_t inode)
{
	const struct protocol *protocol = protocol_of(dir, fd);

	*tables = *tables ?: must(calloc(1, sizeof(**tables)));

	struct socket_table *table = &(*tables)->of[protocol - protocols];

	if (protocol->table && !table->text)
		read_table(table, dir, protocol);

	const struct socket_row *row =
		vec_search(&table->rows, &(struct socket_row){ .inode = inode }, by_inode);

	return describe(protocol, row ? row->line : nullptr);
}

void socket_tables_free(struct socket_tables *tables)
{
	for (size_t i = 0; tables && i < ARRAY_SIZE(tables->of); i++) {
		vec_free(&tables->of[i].rows);
		free(tables->of[i].text);
	}
	free(tables);
}

/* An IPv6 socket may serve an IPv4 client, under a mapped address. */
static bool is_endpoint(const char *at, int family, const __u8 *address, int of_family, int port)
{
	__u8 found[16] = {};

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

	return strtoul(column(line, 3), nullptr, 16) == TCP_LISTEN &&
	       (is_endpoint(local, family, near->remote, near->family, near->remote_port) ||
		is_endpoint(local, family, any, family, near->remote_port));
}

unsigned long long sockets_far_end(int dir, const struct socket_facts *near)
{
	for (const struct protocol *protocol = protocols; protocol->type == SOCK_STREAM;
	     protocol++) {
		auto_free char *table = procfs_read(dir, protocol->table, nullptr);
		unsigned long long listener = 0;

		/* The kernel lists the listeners first. */
		for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
			unsigned long long inode = strtoull(column(line, 9), nullptr, 10);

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

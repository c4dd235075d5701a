/* sock_diag(7) for local sockets, since procfs does not give their peers; procfs for TCP. */
#include "collectors/wall/socket_tables.h"

#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/descriptor.h"

static void take_attribute(struct descriptor_facts *facts, const struct rtattr *attribute)
{
	size_t size = RTA_PAYLOAD(attribute);
	if (attribute->rta_type == UNIX_DIAG_PEER && size == sizeof(uint32_t))
		facts->peer_inode = *(const uint32_t *)RTA_DATA(attribute);
	if (attribute->rta_type == UNIX_DIAG_NAME && size <= sizeof(facts->name))
		memcpy(facts->name, RTA_DATA(attribute), facts->name_size = size);
}

static bool ask_for_local(int kernel, struct descriptor_facts *facts)
{
	struct {
		struct nlmsghdr header;
		struct unix_diag_req body;
	} request = {
		{ sizeof(request), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST },
		{ AF_UNIX, .udiag_ino = facts->inode,
		  .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER, .udiag_cookie = { ~0u, ~0u } },
	};
	struct {
		struct nlmsghdr header;
		struct unix_diag_msg body;
		struct rtattr attributes[128];
	} reply;
	if (send(kernel, &request, sizeof(request), 0) < 0)
		return false;
	ssize_t left = recv(kernel, &reply, sizeof(reply), MSG_DONTWAIT) -
		       (ssize_t)NLMSG_LENGTH(sizeof(reply.body));
	if (left < 0 || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return false;
	facts->lacks_address = false;
	facts->is_listening = reply.body.udiag_state == TCP_LISTEN;
	for (struct rtattr *each = reply.attributes; RTA_OK(each, left);
	     each = RTA_NEXT(each, left))
		take_attribute(facts, each);
	return true;
}

void socket_tables_find_local(struct descriptor_facts *facts)
{
	auto_close int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	if (!ask_for_local(kernel, facts))
		return;
	struct descriptor_facts peer = { .inode = facts->peer_inode };
	if (peer.inode && ask_for_local(kernel, &peer) && peer.name_size)
		memcpy(facts->name, peer.name, facts->name_size = peer.name_size);
}

/* As in "0100007F:1F90": the address's words, each in the machine's order, and the port. */
static void parse_endpoint(const char *text, struct descriptor_facts *facts)
{
	size_t digits = strcspn(text, ":");
	for (size_t i = 0; i < MIN(digits / 8, sizeof(facts->address) / 4); i++) {
		char part[9] = { 0 };
		uint32_t word = strtoul(memcpy(part, text + 8 * i, 8), NULL, 16);
		memcpy(facts->address + 4 * i, &word, sizeof(word));
	}
	facts->port = text[digits] ? strtoul(text + digits + 1, NULL, 16) : 0;
}

static void take_line(const char *line, GHashTable *wanted)
{
	char own[48], peer[48], number[24];
	if (sscanf(line, "%*s %47s %47s %*s %*s %*s %*s %*s %*s %23s", own, peer, number) != 3)
		return;
	uint64_t inode = strtoull(number, NULL, 10);
	struct descriptor_facts *facts = g_hash_table_lookup(wanted, &inode);
	if (!facts)
		return;
	g_hash_table_remove(wanted, &inode);
	facts->lacks_address = false;
	parse_endpoint(peer, facts);
	facts->is_listening = !facts->port;
	if (facts->is_listening)
		parse_endpoint(own, facts);
}

void socket_tables_read_tcp(FILE *table, GHashTable *wanted)
{
	for (char line[256]; g_hash_table_size(wanted) && fgets(line, sizeof(line), table);)
		take_line(line, wanted);
}

void socket_tables_find_tcp(pid_t pid, int family, GHashTable *wanted)
{
	g_autofree char *path =
		g_strdup_printf("/proc/%d/net/tcp%s", pid, family == AF_INET6 ? "6" : "");
	FILE *table = fopen(path, "re");
	if (!table)
		return;
	socket_tables_read_tcp(table, wanted);
	fclose(table);
}

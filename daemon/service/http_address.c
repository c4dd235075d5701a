/* Parses, binds and prints addresses through getaddrinfo(). */
#include "daemon/service/http_address.h"

#include <errno.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#include "base/descriptor.h"

typedef struct addrinfo addrinfo;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(addrinfo, freeaddrinfo)

static struct addrinfo *parse(const char *text)
{
	const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
	bool has_brackets = *text == '[' && colon && colon[-1] == ']';
	g_autofree char *host = !colon	       ? g_strdup("")
				: has_brackets ? g_strndup(text + 1, colon - text - 2)
					       : g_strndup(text, colon - text);
	if (!g_ascii_string_to_unsigned(port, 10, 0, UINT16_MAX, NULL, NULL) ||
	    (!has_brackets && strchr(host, ':')))
		return NULL;
	struct addrinfo *found = NULL;
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
				  .ai_socktype = SOCK_STREAM };
	bool is_loopback = !*host || g_ascii_strcasecmp(host, "localhost") == 0;
	return getaddrinfo(is_loopback ? "127.0.0.1" : host, port, &hints, &found) ? NULL : found;
}

static char *describe(const struct sockaddr *address, socklen_t size)
{
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
	getnameinfo(address, size, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	return g_strdup_printf(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

char *address_complete(const char *name, const char *typed, GError **error)
{
	g_autoptr(addrinfo) found = parse(typed);
	if (found)
		return describe(found->ai_addr, found->ai_addrlen);
	g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
		    "%s cannot be \"%s\".\nGive a port for loopback, as in 7070; or an address in "
		    "numbers, as in 0.0.0.0:7070 or [::]:7070.",
		    name, typed);
	return NULL;
}

static void share_port(int socket, bool is_shared)
{
	if (socket >= 0)
		setsockopt(socket, SOL_SOCKET, SO_REUSEPORT, &(int){ is_shared }, sizeof(int));
}

/* Returns an error number. The port is shared only for the moment, to keep other servers out. */
static int listen_beside(int socket, const struct addrinfo *address, int predecessor)
{
	setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	share_port(socket, predecessor >= 0);
	share_port(predecessor, true);
	bool listens = bind(socket, address->ai_addr, address->ai_addrlen) == 0 &&
		       listen(socket, SOMAXCONN) == 0;
	int failure = listens ? 0 : errno;
	share_port(predecessor, false);
	share_port(socket, false);
	return failure;
}

int address_listen(const char *address, int predecessor, GError **error)
{
	g_autoptr(addrinfo) found = parse(address);
	int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int failure = fd < 0 ? errno : listen_beside(fd, found, predecessor);
	if (!failure)
		return fd;
	g_set_error(
		error, G_FILE_ERROR, g_file_error_from_errno(failure),
		"cannot listen on %s: %s.\nSet `listen` to a free port above 1023, on an address "
		"of this host.",
		address, g_strerror(failure));
	descriptor_close(&fd);
	return -1;
}

char *address_of_socket(int socket)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);
	getsockname(socket, (struct sockaddr *)&address, &size);
	return describe((struct sockaddr *)&address, size);
}

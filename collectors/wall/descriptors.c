/* Nothing here opens or copies a target's descriptor, which would keep its file from closing. */
#include "collectors/wall/descriptors.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Takes as much of @path's end as fits, and cuts it up. */
static void keep_path(struct descriptor_facts *facts, char *path)
{
	for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
		size_t size = strlen(slash);
		facts->is_name_cut = facts->name_size + size > sizeof(facts->name);
		if (facts->is_name_cut)
			return;
		memcpy(facts->name + facts->name_size, slash + 1, size);
		facts->name_size += size;
	}
}

static void keep_name(struct descriptor_facts *facts, char *link)
{
	if (g_str_has_suffix(link, " (deleted)"))
		link[strlen(link) - strlen(" (deleted)")] = '\0';
	facts->is_anonymous = link[0] != '/' || g_str_has_prefix(link, "/memfd:");
	if (!facts->is_anonymous) {
		keep_path(facts, link);
		return;
	}
	const char *name = g_str_has_prefix(link, "anon_inode:") ? strchr(link, ':') + 1
								 : link + (link[0] == '/');
	g_strlcpy(facts->name, name, sizeof(facts->name));
	facts->name_size = strlen(facts->name) + 1;
}

/* A thread that has just exited is still listed. */
bool descriptor_may_be_reused(const struct thread *thread)
{
	return g_hash_table_size(thread->process->threads) > 1;
}

/* Another thread may have closed the descriptor during the wait, and opened another file under it.
 * The kernel function that sleeps shows that, if the new file is of another type. */
static bool fits_the_wait(const struct thread *thread, uint16_t mode)
{
	static const struct {
		const char *part;
		uint16_t type;
	} functions[] = {
		{ "pipe_", S_IFIFO }, { "unix_", S_IFSOCK },	 { "inet_", S_IFSOCK },
		{ "sk_", S_IFSOCK },  { "skb_wait_", S_IFSOCK },
	};
	if (!descriptor_may_be_reused(thread))
		return true;
	g_autofree char *function =
		procfs_read(NULL, "%d/task/%d/wchan", thread->process->pid, thread->tid);
	if (!function)
		return false;
	const char *name = function + strspn(function, "_");
	name += g_str_has_prefix(name, "anon_") ? strlen("anon_") : 0;
	for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
		if (g_str_has_prefix(name, functions[i].part))
			return (mode & S_IFMT) == functions[i].type;
	/* TCP and terminals share this one. */
	return !g_str_equal(name, "wait_woken") || !S_ISFIFO(mode);
}

static void read_protocol(const char *path, struct descriptor_facts *facts)
{
	static const struct {
		const char *name;
		uint16_t family, type;
	} protocols[] = {
		{ "TCP", AF_INET, SOCK_STREAM }, { "TCPv6", AF_INET6, SOCK_STREAM },
		{ "UDP", AF_INET, SOCK_DGRAM },	 { "UDPv6", AF_INET6, SOCK_DGRAM },
		{ "UNIX", AF_UNIX, 0 },		 { "UNIX-STREAM", AF_UNIX, 0 },
		{ "NETLINK", AF_NETLINK, 0 },
	};
	char name[32] = { 0 };
	getxattr(path, "system.sockprotoname", name, sizeof(name) - 1);
	facts->lacks_address = true;
	for (size_t i = 0; i < G_N_ELEMENTS(protocols); i++) {
		if (g_str_equal(name, protocols[i].name)) {
			facts->family = protocols[i].family;
			facts->socket_type = protocols[i].type;
		}
	}
}

bool descriptor_look_up(pid_t pid, pid_t tid, int number, struct descriptor_facts *facts)
{
	char path[64], link[PATH_MAX];
	g_snprintf(path, sizeof(path), "/proc/%d/task/%d/fd/%d", pid, tid, number);
	ssize_t size = readlink(path, link, sizeof(link) - 1);
	struct statx file;
	/* The flag keeps a file server that hangs from holding profd too. */
	if (size <= 0 ||
	    statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file) != 0)
		return false;
	link[size] = '\0';
	/* A link's own mode shows for what its descriptor is open. */
	struct stat own = { 0 };
	if (S_ISFIFO(file.stx_mode))
		lstat(path, &own);
	*facts = (struct descriptor_facts){ .inode = file.stx_ino,
					    .mode = file.stx_mode ?: S_IFREG,
					    .is_for_reading = own.st_mode & S_IRUSR,
					    .is_for_writing = own.st_mode & S_IWUSR };
	if (S_ISSOCK(facts->mode))
		read_protocol(path, facts);
	else
		keep_name(facts, link);
	return true;
}

bool descriptor_read(const struct thread *thread, int number, struct descriptor_facts *facts)
{
	struct descriptor_facts found;
	if (!descriptor_look_up(thread->process->pid, thread->tid, number, &found) ||
	    !fits_the_wait(thread, found.mode))
		return false;
	*facts = found;
	return true;
}

enum wait_kind descriptor_kind(const struct descriptor_facts *facts)
{
	if (S_ISSOCK(facts->mode))
		return WAIT_SOCKET;
	if (S_ISFIFO(facts->mode))
		return WAIT_PIPE;
	if (facts->is_anonymous)
		return WAIT_OTHER;
	return S_ISCHR(facts->mode) || S_ISBLK(facts->mode) ? WAIT_DEVICE : WAIT_FILE;
}

static void add_path(GString *text, const struct descriptor_facts *facts, size_t size)
{
	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strnlen(facts->name + at, size - at);
		g_string_prepend_len(text, facts->name + at, (gssize)length);
		g_string_prepend_c(text, '/');
	}
	if (facts->is_name_cut)
		g_string_prepend(text, "...");
	else if (!size)
		g_string_append_c(text, '/');
}

/* An abstract name starts with a zero, which everyone writes as '@'. */
static void add_local_socket(GString *text, const struct descriptor_facts *facts, size_t size)
{
	g_string_append(text, facts->is_listening ? "unix listening on" : "unix");
	if (!size)
		return;
	bool is_abstract = !facts->name[0];
	g_string_append(text, is_abstract ? " @" : " ");
	const char *name = facts->name + is_abstract;
	g_string_append_len(text, name, (gssize)strnlen(name, size - is_abstract));
}

static void add_network_socket(GString *text, const struct descriptor_facts *facts)
{
	g_string_append(text, facts->socket_type == SOCK_STREAM	 ? "tcp"
			      : facts->socket_type == SOCK_DGRAM ? "udp"
								 : "ip");
	if (!facts->port)
		return;
	struct in6_addr address;
	memcpy(&address, facts->address, sizeof(address));
	bool is_mapped = facts->family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address);
	bool is_long = facts->family == AF_INET6 && !is_mapped;
	char host[INET6_ADDRSTRLEN];
	inet_ntop(is_long ? AF_INET6 : AF_INET, facts->address + (is_mapped ? 12 : 0), host,
		  sizeof(host));
	g_string_append_printf(text, " %s%s%s%s:%u", facts->is_listening ? "listening on " : "",
			       is_long ? "[" : "", host, is_long ? "]" : "", facts->port);
}

char *descriptor_text(const struct descriptor_facts *facts)
{
	GString *text = g_string_new(NULL);
	size_t size = MIN(facts->name_size, sizeof(facts->name));
	if (facts->family == AF_UNIX) {
		add_local_socket(text, facts, size);
	} else if (facts->family == AF_INET || facts->family == AF_INET6) {
		add_network_socket(text, facts);
	} else if (S_ISSOCK(facts->mode)) {
		g_string_append(text, facts->family == AF_NETLINK ? "netlink" : "");
	} else if (!facts->is_anonymous) {
		add_path(text, facts, size);
	} else if (S_ISFIFO(facts->mode)) {
		g_string_printf(text, "%" PRIu64, facts->inode);
	} else {
		/* As in "[eventfd]" and "memfd:NAME". */
		g_autofree char *name = g_strndup(facts->name, size);
		const char *word = name + (name[0] == '[');
		g_string_append_len(text, word, (gssize)strcspn(word, "]:"));
	}
	return g_string_free(text, FALSE);
}

/* The kernel keeps no list of who holds a pipe or socket, so this reads the processes' links. */
#include "collectors/wall/peer_search.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectors/wall/descriptors.h"
#include "collectors/wall/socket_tables.h"
#include "stacks/target/procfs.h"

#define MOST_HOLDERS 64
#define MOST_NAMES 3

struct search {
	/* From the text of a link to the GPtrArray of the queries that look for it. */
	GHashTable *wanted;
	GHashTable *searched_pids;
	const atomic_bool *is_stopping;
};

bool peer_is_possible(const struct descriptor_facts *facts)
{
	return S_ISFIFO(facts->mode) ? facts->is_for_reading != facts->is_for_writing
				     : facts->family == AF_UNIX && !facts->is_listening;
}

bool peer_address_is_due(const struct descriptor_facts *facts)
{
	return facts->lacks_address &&
	       (facts->family == AF_UNIX || facts->socket_type == SOCK_STREAM);
}

/* Either thread may have exited. */
static bool is_still_open(const struct peer_query *query)
{
	const pid_t tids[] = { query->waiter.pid, query->waiter.tid };
	for (size_t i = 0; i < G_N_ELEMENTS(tids); i++) {
		char path[64];
		g_snprintf(path, sizeof(path), "/proc/%d/fd/%d", tids[i], query->waiter.descriptor);
		struct statx file;
		if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &file) == 0)
			return file.stx_ino == query->facts.inode;
	}
	return false;
}

static ino_t network_namespace(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/net", pid);
	struct stat status;
	return stat(path, &status) == 0 ? status.st_ino : 0;
}

static void check_own_ends(GArray *queries, const atomic_bool *is_stopping)
{
	for (guint i = 0; i < queries->len && !*is_stopping; i++) {
		struct peer_query *query = &g_array_index(queries, struct peer_query, i);
		query->is_closed = !is_still_open(query);
		/* A connection has no other end until the server has accepted it. */
		if (!query->is_closed && query->facts.family == AF_UNIX && !query->facts.peer_inode)
			socket_tables_find_local(&query->facts);
	}
}

static void complete_tcp_sockets(GArray *queries, int family, const atomic_bool *is_stopping)
{
	g_autoptr(GHashTable) wanted = g_hash_table_new(g_int64_hash, g_int64_equal);
	struct peer_query *all = (struct peer_query *)queries->data;
	for (guint i = 0; i < queries->len; i++)
		if (!all[i].is_closed && all[i].facts.family == family &&
		    all[i].facts.lacks_address)
			g_hash_table_insert(wanted, &all[i].facts.inode, &all[i].facts);
	g_autoptr(GHashTable) namespaces = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < queries->len && !*is_stopping; i++) {
		pid_t pid = all[i].waiter.pid;
		if (g_hash_table_contains(wanted, &all[i].facts.inode) &&
		    g_hash_table_add(namespaces, GSIZE_TO_POINTER(network_namespace(pid))))
			socket_tables_find_tcp(pid, family, wanted);
	}
}

static void want(struct search *search, struct peer_query *query)
{
	const struct descriptor_facts *facts = &query->facts;
	if (query->is_closed || (!S_ISFIFO(facts->mode) && !facts->peer_inode))
		return;
	char *link = facts->peer_inode ? g_strdup_printf("socket:[%" PRIu64 "]", facts->peer_inode)
		     : facts->is_anonymous ? g_strdup_printf("pipe:[%" PRIu64 "]", facts->inode)
					   : descriptor_text(facts);
	GPtrArray *queries = g_hash_table_lookup(search->wanted, link) ?: g_ptr_array_new();
	g_ptr_array_add(queries, query);
	if (queries->len == 1)
		g_hash_table_insert(search->wanted, link, queries);
	else
		g_free(link);
}

/* A link's own mode shows for what its descriptor is open. Two containers may share a path. */
static bool is_other_end(const struct descriptor_facts *facts, int folder, const char *name)
{
	if (facts->peer_inode)
		return true;
	struct stat link;
	struct statx file;
	return fstatat(folder, name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
	       link.st_mode & (facts->is_for_writing ? S_IRUSR : S_IWUSR) &&
	       (facts->is_anonymous ||
		(statx(folder, name, AT_STATX_DONT_SYNC, STATX_INO, &file) == 0 &&
		 file.stx_ino == facts->inode));
}

static void add_holder(GArray *holders, pid_t pid)
{
	if (holders->len < MOST_HOLDERS &&
	    (!holders->len || g_array_index(holders, pid_t, holders->len - 1) != pid))
		g_array_append_val(holders, pid);
}

static void search_process(struct search *search, pid_t pid)
{
	if (!g_hash_table_add(search->searched_pids, GINT_TO_POINTER(pid)))
		return;
	g_autofree char *path = g_strdup_printf("/proc/%d/fd", pid);
	DIR *folder = opendir(path);
	if (!folder)
		return;
	for (struct dirent *entry; !*search->is_stopping && (entry = readdir(folder));) {
		char link[DESCRIPTOR_NAME_SIZE + 1] = { 0 };
		if (entry->d_name[0] == '.' ||
		    readlinkat(dirfd(folder), entry->d_name, link, sizeof(link) - 1) <= 0)
			continue;
		const GPtrArray *queries = g_hash_table_lookup(search->wanted, link);
		for (guint i = 0; queries && i < queries->len; i++) {
			struct peer_query *query = queries->pdata[i];
			if (is_other_end(&query->facts, dirfd(folder), entry->d_name))
				add_holder(query->holders, pid);
		}
	}
	closedir(folder);
}

static void search_processes(struct search *search, const GArray *pids)
{
	for (guint i = 0; i < pids->len && !*search->is_stopping; i++)
		search_process(search, g_array_index(pids, pid_t, i));
}

/* A shell keeps the ends that it has passed on, and does nothing with them. */
static bool waits_for_a_child(pid_t pid)
{
	g_autofree char *function = procfs_read(NULL, "%d/wchan", pid);
	return g_strcmp0(function, "do_wait") == 0;
}

/* So does the waiter's own process, as with a named pipe that it has opened for both. */
static void drop_idle_holders(struct peer_query *query)
{
	for (guint i = query->holders->len; i-- > 0 && query->holders->len > 1;) {
		pid_t pid = g_array_index(query->holders, pid_t, i);
		if (pid == query->waiter.pid || pid == getpid() || waits_for_a_child(pid))
			g_array_remove_index(query->holders, i);
	}
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* @known has the names by pid, since a thousand pipes may lead to one process. */
static char *name_holders(const GArray *holders, GHashTable *known)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	for (guint i = 0; i < holders->len; i++) {
		pid_t pid = g_array_index(holders, pid_t, i);
		char *name = g_hash_table_lookup(known, GINT_TO_POINTER(pid));
		if (!name && (name = procfs_read(NULL, "%d/comm", pid)))
			g_hash_table_insert(known, GINT_TO_POINTER(pid), g_strchomp(name));
		if (name && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
			g_ptr_array_add(names, name);
	}
	g_ptr_array_sort(names, compare_names);
	if (names->len > MOST_NAMES) {
		g_ptr_array_set_size(names, MOST_NAMES);
		g_ptr_array_add(names, "...");
	}
	g_ptr_array_add(names, NULL);
	return names->len > 1 ? g_strjoinv(", ", (char **)names->pdata) : NULL;
}

void peer_search_run(GArray *queries, const GArray *likely, const atomic_bool *is_stopping)
{
	check_own_ends(queries, is_stopping);
	complete_tcp_sockets(queries, AF_INET, is_stopping);
	complete_tcp_sockets(queries, AF_INET6, is_stopping);
	g_autoptr(GHashTable) wanted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							     (GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GHashTable) searched_pids = g_hash_table_new(NULL, NULL);
	struct search search = { wanted, searched_pids, is_stopping };
	struct peer_query *all = (struct peer_query *)queries->data;
	for (guint i = 0; i < queries->len; i++)
		want(&search, &all[i]);
	if (!g_hash_table_size(wanted))
		return;
	search_processes(&search, likely);

	g_hash_table_remove_all(wanted);
	for (guint i = 0; i < queries->len; i++)
		if (all[i].may_search_far && !all[i].holders->len)
			want(&search, &all[i]);
	if (g_hash_table_size(wanted)) {
		g_autoptr(GArray) pids = procfs_list_processes();
		search_processes(&search, pids);
	}
	g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for (guint i = 0; i < queries->len; i++) {
		drop_idle_holders(&all[i]);
		all[i].peer = name_holders(all[i].holders, names);
	}
}

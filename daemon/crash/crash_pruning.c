/* Keeps the folder within its limits: sorts the crashes by user and bug, and removes one at a time
 * from the bug that can spare it best. */
#include "daemon/crash/crash_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "daemon/snapshot/stack_hash.h"

#define REMOVED_FORMAT "removed-%s-%zu"
/* The hash stands within this much of a report's start. */
#define HEAD_SIZE 256

/* "" for a report that has none. */
static char *read_hash(int folder, const struct crash_files *files)
{
	static const char key[] = "\"offset_free_hash\": \"";
	g_autofree char *name = g_strconcat(files->stem, REPORT_ENDING, NULL);
	char head[HEAD_SIZE + 1] = "";
	auto_close int fd = crash_folder_open_file(folder, name);
	const char *found = fd >= 0 && read(fd, head, HEAD_SIZE) > 0 ? strstr(head, key) : NULL;
	const char *hash = found ? found + strlen(key) : "";
	return g_strndup(hash, strspn(hash, "0123456789abcdef") == STACK_HASH_LENGTH
				       ? STACK_HASH_LENGTH
				       : 0);
}

struct room {
	uint64_t count, size;
};

/* One user's crashes with one hash. */
struct bug {
	char *hash;
	size_t count;
	/* The indices in the listing of those that may go, oldest first. */
	GQueue removable;
	/* What all crashes of that user take, and those of all users with that hash. */
	struct room *of_user, *of_hash;
};

struct usage {
	struct room total;
	/* The first two lead to a struct room. */
	GHashTable *users, *hashes, *bugs;
};

static void bug_free(void *data)
{
	struct bug *bug = data;
	g_queue_clear(&bug->removable);
	g_free(bug->hash);
	g_free(bug);
}

static struct room *find_room(GHashTable *rooms, const char *key)
{
	if (!g_hash_table_contains(rooms, key))
		g_hash_table_insert(rooms, g_strdup(key), g_new0(struct room, 1));
	return g_hash_table_lookup(rooms, key);
}

/* @change is 1 for a crash that comes, and -1 for one that goes. */
static void account_for(struct usage *usage, struct bug *bug, const struct crash_files *files,
			int change)
{
	struct room *rooms[] = { &usage->total, bug->of_user, bug->of_hash };
	for (size_t i = 0; i < G_N_ELEMENTS(rooms); i++) {
		rooms[i]->count += change;
		rooms[i]->size += change * files->size;
	}
	bug->count += change;
}

static void add_crash(struct usage *usage, int folder, const struct crash_files *files, guint index)
{
	if (faccessat(folder, files->names->pdata[0], R_OK, AT_EACCESS) != 0 && errno == EACCES)
		return;
	g_autofree char *hash = read_hash(folder, files);
	g_autofree char *user = g_strdup_printf("%u", files->user);
	g_autofree char *key = g_strjoin(" ", user, hash, NULL);
	struct bug *bug = g_hash_table_lookup(usage->bugs, key);
	if (!bug) {
		bug = g_new(struct bug, 1);
		*bug = (struct bug){ .hash = g_strdup(hash),
				     .of_user = find_room(usage->users, user),
				     .of_hash = find_room(usage->hashes, hash) };
		g_hash_table_insert(usage->bugs, g_steal_pointer(&key), bug);
	}
	account_for(usage, bug, files, 1);
	if (!files->is_being_written)
		g_queue_push_tail(&bug->removable, GUINT_TO_POINTER(index));
}

static bool yields_before(const struct bug *a, const struct bug *b, bool lacks_bytes)
{
	if (a->count != b->count)
		return a->count > b->count;
	uint64_t a_share = lacks_bytes ? a->of_user->size : a->of_user->count;
	uint64_t b_share = lacks_bytes ? b->of_user->size : b->of_user->count;
	if (a_share != b_share)
		return a_share > b_share;
	return GPOINTER_TO_UINT(a->removable.head->data) <
	       GPOINTER_TO_UINT(b->removable.head->data);
}

static struct bug *choose_bug(const struct usage *usage)
{
	struct bug *chosen = NULL;
	GHashTableIter each;
	g_hash_table_iter_init(&each, usage->bugs);
	for (struct bug *bug; g_hash_table_iter_next(&each, NULL, (void **)&bug);)
		if (bug->removable.length &&
		    (!chosen || yields_before(bug, chosen, usage->total.size > MOST_CRASH_BYTES)))
			chosen = bug;
	return chosen;
}

/* The count goes with the bug's last report, so the folder holds no more counts than reports. */
static void count_removal(int folder, GHashTable *removed, const struct bug *bug)
{
	size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(removed, bug->hash));
	g_autofree char *before = g_strdup_printf(REMOVED_FORMAT, bug->hash, count);
	g_autofree char *after = g_strdup_printf(REMOVED_FORMAT, bug->hash, count + 1);
	if (!bug->of_hash->count)
		unlinkat(folder, before, 0);
	else if (renameat(folder, before, folder, after) != 0)
		mknodat(folder, after, S_IFREG | 0600, 0);
	g_hash_table_insert(removed, g_strdup(bug->hash), GSIZE_TO_POINTER(count + 1));
}

static bool is_too_much(struct room room, uint32_t most)
{
	return room.count > most || room.size > MOST_CRASH_BYTES;
}

static void prune_locked(int folder, uint32_t most)
{
	g_autoptr(crash_listing) listing = crash_folder_list(folder);
	const struct crash_files *const *crashes = (const void *)listing->crashes->pdata;
	struct room all = { .count = listing->crashes->len };
	for (guint i = 0; i < all.count; i++)
		all.size += crashes[i]->size;
	if (!is_too_much(all, most))
		return;

	g_autoptr(GHashTable) users =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(GHashTable) hashes =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(GHashTable) bugs =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, bug_free);
	struct usage usage = { .users = users, .hashes = hashes, .bugs = bugs };
	for (guint i = 0; i < all.count; i++)
		add_crash(&usage, folder, crashes[i], i);
	for (struct bug *bug; is_too_much(usage.total, most) && (bug = choose_bug(&usage));) {
		const struct crash_files *files =
			crashes[GPOINTER_TO_UINT(g_queue_pop_head(&bug->removable))];
		for (guint i = 0; i < files->names->len; i++)
			unlinkat(folder, files->names->pdata[i], 0);
		account_for(&usage, bug, files, -1);
		if (*bug->hash)
			count_removal(folder, listing->removed, bug);
	}
}

/* A reporter that is stopped while it holds the lock must not hold up the others. */
#define LOCK_TRIES 1000

void crash_folder_prune(int folder, uint32_t count)
{
	for (int i = 0; i < LOCK_TRIES && flock(folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
	     i++)
		g_usleep(1000);
	prune_locked(folder, count);
	flock(folder, LOCK_UN);
}

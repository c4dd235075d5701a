/* Root folders, told apart by mount and inode. */
#include "stacks/target/root_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stacks/target/broker.h"

struct root_folder {
	GPtrArray *folders;
	struct statx identity;
	int descriptor;
};

static bool same_folder(const struct statx *a, const struct statx *b)
{
	return a->stx_mnt_id == b->stx_mnt_id && a->stx_ino == b->stx_ino &&
	       a->stx_dev_major == b->stx_dev_major && a->stx_dev_minor == b->stx_dev_minor;
}

struct root_folder *root_folder_open(GPtrArray *folders, pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/root", tid);
	int descriptor = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (descriptor < 0 && errno == EACCES && broker_is_connected())
		descriptor = broker_open_by_id(BROKER_ROOT_FOLDER, tid);
	return root_folder_share(folders, descriptor);
}

struct root_folder *root_folder_share(GPtrArray *folders, int descriptor)
{
	if (descriptor < 0)
		return NULL;
	struct statx identity = { 0 };
	statx(descriptor, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
	      &identity);
	for (guint i = 0; i < folders->len; i++) {
		struct root_folder *folder = folders->pdata[i];
		if (same_folder(&folder->identity, &identity)) {
			close(descriptor);
			return root_folder_ref(folder);
		}
	}
	struct root_folder *folder = g_rc_box_new(struct root_folder);
	*folder = (struct root_folder){ folders, identity, descriptor };
	g_ptr_array_add(folders, folder);
	return folder;
}

struct root_folder *root_folder_ref(struct root_folder *folder)
{
	return folder ? g_rc_box_acquire(folder) : NULL;
}

static void root_folder_close(void *data)
{
	struct root_folder *folder = data;
	g_ptr_array_remove_fast(folder->folders, folder);
	close(folder->descriptor);
}

void root_folder_unref(struct root_folder *folder)
{
	if (folder)
		g_rc_box_release_full(folder, root_folder_close);
}

int root_folder_descriptor(const struct root_folder *folder)
{
	return folder ? folder->descriptor : -1;
}

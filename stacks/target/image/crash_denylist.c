/* A signal handler has no other way to these than through globals. */
#include "stacks/target/image/crash_denylist.h"

#include <string.h>

static _Thread_local struct file_identity last;
static const struct file_identity *shunned;
static size_t shunned_count;

static struct file_identity identity_of(const struct stat *file)
{
	return (struct file_identity){ file->st_dev, file->st_ino, (uint64_t)file->st_ctim.tv_sec };
}

void crash_denylist_enter_file(const struct stat *file)
{
	last = identity_of(file);
}

void crash_denylist_leave_file(void)
{
	last = (struct file_identity){ 0 };
}

struct file_identity crash_denylist_last_file(void)
{
	return last;
}

void crash_denylist_set(const struct file_identity *files, size_t count)
{
	shunned = files;
	shunned_count = count;
}

bool crash_denylist_has(const struct stat *file)
{
	struct file_identity identity = identity_of(file);
	for (size_t i = 0; i < shunned_count; i++)
		if (memcmp(&shunned[i], &identity, sizeof(identity)) == 0)
			return true;
	return false;
}

/* A signal handler has no other way to these than through globals. */
#include "stacks/target/image/crash_denylist.h"

#include <string.h>

static _Thread_local struct suspect last;
static const struct suspect *shunned;
static size_t shunned_count;

static struct suspect suspect_of(const struct stat *file)
{
	return (struct suspect){ file->st_dev, file->st_ino, (uint64_t)file->st_ctim.tv_sec };
}

void suspects_note(const struct stat *file)
{
	last = suspect_of(file);
}

void suspects_forget(void)
{
	last = (struct suspect){ 0 };
}

struct suspect suspects_last(void)
{
	return last;
}

void suspects_shun(const struct suspect *files, size_t count)
{
	shunned = files;
	shunned_count = count;
}

bool suspects_are_shunning(const struct stat *file)
{
	struct suspect suspect = suspect_of(file);
	for (size_t i = 0; i < shunned_count; i++)
		if (memcmp(&shunned[i], &suspect, sizeof(suspect)) == 0)
			return true;
	return false;
}

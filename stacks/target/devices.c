/* Goes by the mappings' names. */
#include "stacks/target/devices.h"

#include <glib.h>
#include <string.h>

/* The first that a line holds decides. */
static const struct {
	const char *text;
	bool is_device;
} names[] = {
	{ " /dev/zero", false }, { " /dev/shm/", false },  { " anon_inode:[io_uring", false },
	{ " /dev/", true },	 { " /sys/", true },	   { " /proc/", true },
	{ " /dmabuf", true },	 { " anon_inode:", true },
};

static bool is_device(const char *line, size_t size)
{
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (memmem(line, size, names[i].text, strlen(names[i].text)))
			return names[i].is_device;
	return false;
}

bool maps_have_device(const char *maps, uint64_t start, uint64_t end)
{
	for (const char *line = maps, *next; *line; line = next + !!*next) {
		next = strchrnul(line, '\n');
		char *dash;
		if (g_ascii_strtoull(line, &dash, 16) >= end)
			break;
		if (*dash == '-' && g_ascii_strtoull(dash + 1, NULL, 16) > start &&
		    is_device(line, next - line))
			return true;
	}
	return false;
}

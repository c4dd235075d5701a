/* Reads sysctls, capabilities and the kernel's version. */
#include "collectors/kernel_settings.h"

#include <linux/version.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "stacks/target/procfs.h"

int64_t kernel_setting(const char *name, int64_t fallback)
{
	g_autofree char *text = procfs_read(NULL, "sys/%s", name);
	return text ? g_ascii_strtoll(text, NULL, 10) : fallback;
}

bool has_capability(unsigned capability)
{
	int64_t held = procfs_status_number(getpid(), "CapEff", 16);
	return held > 0 && held >> capability & 1;
}

uint32_t kernel_version_parse(const char *release, const char *version)
{
	/* Debian keeps the third number at 0 in the release, and gives the true one here. */
	static const char debian[] = " Debian ";
	const char *own = strstr(version, debian);
	own = own ? own + strlen(debian) : "";
	char *at = (char *)(g_ascii_isdigit(*own) ? own : release);
	unsigned numbers[3] = { 0 };
	for (int i = 0; i < 3 && g_ascii_isdigit(*at); i++, at += *at == '.')
		numbers[i] = strtoul(at, &at, 10);
	return KERNEL_VERSION(numbers[0], numbers[1], numbers[2]);
}

uint32_t kernel_version(void)
{
	struct utsname system;
	uname(&system);
	return kernel_version_parse(system.release, system.version);
}

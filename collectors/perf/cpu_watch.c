/* A check of a CPU interrupts it, so checks follow the kernel's device events and its suspends. */
#include "collectors/perf/cpu_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "collectors/capture.h"

#define MOST_CPUS 8192
#define SIGN_INTERVAL (20 * MILLISECOND)
/* For what leaves no sign, such as a suspend that was called off. */
#define CHECK_INTERVAL SECOND
#define CPUS_FOR_EACH_INTERVAL 16

struct cpu_watch {
	struct capture *capture;
	cpu_coverer *cover;
	void *data;
	/* The kernel's count of device events; -1 where sysfs is missing. */
	int counter;
	uint64_t device_events, time_suspended;
	uint64_t next_sign, next_check;
	bool has_failed;
};

void cpus_parse(const char *list, int limit, GArray *cpus)
{
	int next = 0;
	for (char *at = (char *)list; g_ascii_isdigit(*at); at += *at == ',') {
		long first = strtol(at, &at, 10),
		     last = *at == '-' ? strtol(at + 1, &at, 10) : first;
		for (next = (int)CLAMP(first, next, limit); next <= last && next < limit; next++)
			g_array_append_val(cpus, next);
	}
}

GArray *cpus_online(void)
{
	GArray *cpus = g_array_new(FALSE, FALSE, sizeof(int));
	g_autofree char *list = NULL;
	if (!g_file_get_contents("/sys/devices/system/cpu/online", &list, NULL, NULL))
		list = g_strdup_printf("0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
	cpus_parse(list, MOST_CPUS, cpus);

	/* A container may be shown a made-up list, which lacks the CPUs that it runs on. */
	cpu_set_t set[MOST_CPUS / CPU_SETSIZE] = { 0 };
	sched_getaffinity(0, sizeof(set), set);
	for (guint i = 0; i < cpus->len; i++)
		CPU_SET_S(g_array_index(cpus, int, i), sizeof(set), set);
	g_array_set_size(cpus, 0);
	for (int cpu = 0, count = CPU_COUNT_S(sizeof(set), set); (int)cpus->len < count; cpu++)
		if (CPU_ISSET_S(cpu, sizeof(set), set))
			g_array_append_val(cpus, cpu);
	return cpus;
}

static bool sees_sign(struct cpu_watch *watch)
{
	char text[32] = "";
	uint64_t device_events = pread(watch->counter, text, sizeof(text) - 1, 0) > 0
					 ? g_ascii_strtoull(text, NULL, 10)
					 : 0;
	uint64_t time_suspended = clock_read(CLOCK_BOOTTIME) - clock_now();
	bool has_changed = device_events != watch->device_events ||
			   (int64_t)(time_suspended - watch->time_suspended) > (int64_t)MILLISECOND;
	watch->device_events = device_events;
	watch->time_suspended = time_suspended;
	return has_changed;
}

static void cover_cpu(struct cpu_watch *watch, int cpu)
{
	int failure = watch->cover(watch->data, cpu);
	/* It is offline again, or was never there. */
	if (!failure || failure == ENODEV || failure == EINVAL)
		return;
	if (!watch->has_failed)
		capture_note(watch->capture,
			     "CPU %d has come online, and profd cannot sample it: %s.\n"
			     "Start the recording again.",
			     cpu, g_strerror(failure));
	watch->has_failed = true;
}

static void before_drain(void *data, uint64_t now)
{
	struct cpu_watch *watch = data;
	if (now < watch->next_sign)
		return;
	watch->next_sign = now + SIGN_INTERVAL;
	if (!sees_sign(watch) && now < watch->next_check)
		return;
	g_autoptr(GArray) cpus = cpus_online();
	for (guint i = 0; i < cpus->len; i++)
		cover_cpu(watch, g_array_index(cpus, int, i));
	watch->next_check = now + CHECK_INTERVAL * (1 + cpus->len / CPUS_FOR_EACH_INTERVAL);
}

struct cpu_watch *cpu_watch_new(struct capture *capture, cpu_coverer *cover, void *data)
{
	struct cpu_watch *watch = g_new(struct cpu_watch, 1);
	*watch = (struct cpu_watch){
		.capture = capture,
		.cover = cover,
		.data = data,
		.counter = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC),
	};
	capture->before_drain = before_drain;
	capture->before_drain_data = watch;
	return watch;
}

void cpu_watch_free(struct cpu_watch *watch)
{
	watch->capture->before_drain = NULL;
	descriptor_close(&watch->counter);
	g_free(watch);
}

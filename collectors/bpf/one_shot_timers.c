/* A second timer on each CPU, opened at its first use, which the kernel disables once it fires. */
#include "collectors/bpf/one_shot_timers.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "base/descriptor.h"
#include "stacks/target/broker.h"

struct timer {
	int descriptor;
	bool was_opened;
	uint64_t tick_time;
};

struct one_shot_timers {
	const struct sampler *sampler;
	/* Of struct timer, by CPU. */
	GArray *by_cpu;
};

static void timer_clear(void *data)
{
	struct timer *timer = data;
	if (timer->was_opened)
		descriptor_close(&timer->descriptor);
	timer->was_opened = false;
}

struct one_shot_timers *one_shot_timers_new(const struct sampler *sampler)
{
	struct one_shot_timers *timers = g_new(struct one_shot_timers, 1);
	*timers =
		(struct one_shot_timers){ sampler, g_array_new(FALSE, TRUE, sizeof(struct timer)) };
	g_array_set_clear_func(timers->by_cpu, timer_clear);
	return timers;
}

void one_shot_timers_free(struct one_shot_timers *timers)
{
	g_array_unref(timers->by_cpu);
	g_free(timers);
}

static struct timer *timer_of(struct one_shot_timers *timers, guint cpu)
{
	if (cpu >= timers->by_cpu->len)
		g_array_set_size(timers->by_cpu, cpu + 1);
	return &g_array_index(timers->by_cpu, struct timer, cpu);
}

void one_shot_timers_fire(struct one_shot_timers *timers, int cpu, uint64_t tick_time)
{
	struct timer *timer = timer_of(timers, cpu);
	/* The kernel raises the timer's count and then enables it. One that is still on could use
	 * the count up in between, and would then never stop. */
	if (timer->tick_time == tick_time)
		return;
	timer->tick_time = tick_time;
	if (!timer->was_opened)
		timer->descriptor = broker_exists()
					    ? broker_open_by_id(BROKER_ONE_SHOT_TIMER, cpu)
					    : sampler_open_timer(timers->sampler, cpu, true);
	timer->was_opened = true;
	ioctl(timer->descriptor, PERF_EVENT_IOC_REFRESH, 1);
}

void one_shot_timers_forget(struct one_shot_timers *timers, int cpu)
{
	timer_clear(timer_of(timers, cpu));
}

/* Asks through a futex in the agent's header, and polls for the answer while draining. */
#include "collectors/agent/closing.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* A full collection comes before the first word of a heap snapshot. */
#define PATIENCE (10 * SECOND)
#define LONGEST_WAIT (300 * SECOND)
#define POLL_MICROSECONDS 1000
/* More chunks than this between two looks mean that an answer is under way. */
#define BUSY_CHUNKS 4

static struct abi_header *header_of(const struct link *link)
{
	return &link->listener->memory.control->header;
}

static void ask(struct link *link)
{
	if (!link->listener || !link->is_target || !header_of(link)->answers_closings ||
	    !(event_set_has(&link->selected, EVENT_coverage_count) ||
	      event_set_has(&link->selected, EVENT_heap_object)))
		return;
	struct abi_header *header = header_of(link);
	link->closing.is_awaited = true;
	link->closing.number = atomic_fetch_add(&header->closings_asked, 1) + 1;
	link->closing.active_time = clock_now();
	syscall(SYS_futex, &header->closings_asked, FUTEX_WAKE, 1);
}

static bool is_awaited(struct link *link, uint64_t start)
{
	if (!link->closing.is_awaited || !link->listener ||
	    (int32_t)(header_of(link)->closings_answered - link->closing.number) >= 0)
		return false;
	uint64_t now = clock_now(), tickets = link->listener->reader->listener->tickets;
	if (tickets - link->closing.tickets > BUSY_CHUNKS)
		link->closing.active_time = now;
	link->closing.tickets = tickets;
	if (now - link->closing.active_time < PATIENCE && now - start < LONGEST_WAIT)
		return true;
	capture_note(
		link->capture,
		"pid %d did not answer for its heap and coverage.\nIt may be stopped, or stuck "
		"in a finalizer; `profd dump %d` shows where.",
		link->pid, link->pid);
	return link->closing.is_awaited = false;
}

void closing_run(struct capture *capture, const GPtrArray *links)
{
	uint64_t start = clock_now();
	for (guint i = 0; i < links->len; i++)
		ask(links->pdata[i]);
	for (;;) {
		bool waits = false;
		for (guint i = 0; i < links->len; i++)
			waits |= is_awaited(links->pdata[i], start);
		if (!waits)
			return;
		g_usleep(POLL_MICROSECONDS);
		capture_drain(capture);
	}
}

/* Maps perf's rings and hands their records on in order of time. */
#include "collectors/perf/perf_ring.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collectors/failure.h"
#include "collectors/perf/process_records.h"
#include "collectors/process/time_namespace.h"
#include "collectors/timeline/ring_bytes.h"

#define PAGE 4096
#define SMALLEST_RING ((size_t)64 * 1024)
#define LARGEST_PROCESS_RECORD (PATH_MAX + 256)
#define LARGEST_SAMPLE (UINT16_MAX + 256)
/* Other records end with pid and tid, time, and the event's id. */
#define TIME_BEFORE_END 16

struct perf_ring {
	struct timeline_source source;
	struct perf_rings *rings;
	struct perf_event_mmap_page *control;
	struct ring_bytes bytes;
	int cpu;
	guint watch;
	uint64_t tail;
	/* Of the record that peek() saw. */
	uint64_t time;
	/* Where the ring was last seen too full for a process record, and for any record. */
	uint64_t choked_at, full_at;
};

struct perf_rings {
	GArray *events;
	struct perf_ring *each;
	size_t size;
	/* Turns the kernel's time into that of profd's time namespace. */
	int64_t clock_offset;
	bool has_only_samples;
	struct capture *capture;
	struct perf_sample_reader reader;
};

static const struct perf_event_header *next_header(struct perf_ring *ring)
{
	return ring_bytes_at(&ring->bytes, ring->tail, sizeof(struct perf_event_header));
}

static uint64_t read_head(const struct perf_ring *ring)
{
	/* Pairs with the kernel's barrier before it moves the head. */
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static bool peek(struct timeline_source *source, uint64_t *time)
{
	struct perf_ring *ring = (struct perf_ring *)source;
	if (ring->tail == read_head(ring))
		return false;
	const struct perf_event_header *header = next_header(ring);
	size_t offset = header->type == PERF_RECORD_SAMPLE
				? offsetof(struct perf_sample_start, kernel_time)
				: (size_t)header->size - TIME_BEFORE_END;
	const uint64_t *stamp = ring_bytes_at(&ring->bytes, ring->tail + offset, sizeof(*stamp));
	*time = ring->time = *stamp + ring->rings->clock_offset;
	return true;
}

static void count_lost(struct perf_rings *rings, uint64_t count)
{
	if (rings->reader.lose)
		rings->reader.lose(rings->reader.data, count);
	else
		capture_count_loss(rings->capture, LOST_PROCESS_RECORDS, "ring full", count);
}

/* The kernel reports a loss only with the next record that fits, and by then samples from
 * elsewhere would have been read against stale mappings. So a full ring is noticed here. */
static void release(struct perf_ring *ring, size_t size)
{
	uint64_t head = read_head(ring), room = ring->bytes.size - (head - ring->tail);
	if (room < LARGEST_PROCESS_RECORD && !ring->rings->has_only_samples)
		ring->choked_at = head;
	if (room < (ring->rings->reader.take ? MIN(LARGEST_SAMPLE, ring->bytes.size / 4)
					     : LARGEST_PROCESS_RECORD))
		ring->full_at = head;
	ring->tail += size;
	/* Pairs with the kernel's read of the tail: the record is done with before it is reused. */
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
	if (ring->tail == ring->choked_at)
		process_table_doubt(ring->rings->capture->processes);
}

static void deliver(struct timeline_source *source)
{
	struct perf_ring *ring = (struct perf_ring *)source;
	struct perf_rings *rings = ring->rings;
	size_t size = next_header(ring)->size;
	const struct perf_event_header *record = ring_bytes_at(&ring->bytes, ring->tail, size);
	const uint64_t *words = (const uint64_t *)record;

	if (record->type == PERF_RECORD_SAMPLE)
		rings->reader.take(rings->reader.data, (const void *)record, ring->time, ring->cpu);
	else if (record->type == PERF_RECORD_LOST)
		count_lost(rings, words[2]);
	else if (record->type == PERF_RECORD_THROTTLE)
		capture_count_loss(rings->capture, LOST_SAMPLES, "throttled by the kernel", 1);
	else
		process_record_apply(rings->capture->processes, record, ring->time);
	release(ring, size);
}

void perf_rings_free(struct perf_rings *rings)
{
	for (guint i = 0; rings->each && i < rings->events->len; i++) {
		struct perf_ring *ring = &rings->each[i];
		g_clear_handle_id(&ring->watch, g_source_remove);
		if (rings->capture)
			timeline_remove(rings->capture->timeline, &ring->source);
		if (ring->control)
			munmap(ring->control, PAGE + rings->size);
		g_free(ring->bytes.joined);
	}
	g_free(rings->each);
	g_array_unref(rings->events);
	g_free(rings);
}

static int map_rings(struct perf_rings *rings)
{
	rings->each = g_new0(struct perf_ring, rings->events->len);
	for (guint i = 0; i < rings->events->len; i++) {
		const struct cpu_event *event = &g_array_index(rings->events, struct cpu_event, i);
		uint8_t *pages = mmap(NULL, PAGE + rings->size, PROT_READ | PROT_WRITE, MAP_SHARED,
				      event->descriptor, 0);
		if (pages == MAP_FAILED)
			return errno;
		rings->each[i] = (struct perf_ring){
			.source = { peek, deliver },
			.rings = rings,
			.control = (void *)pages,
			.bytes = { .data = pages + PAGE, .size = rings->size },
			.cpu = event->cpu,
		};
	}
	return 0;
}

struct perf_rings *perf_rings_open(size_t size, bool hears_all, GError **error)
{
	for (; size >= SMALLEST_RING; size /= 2) {
		g_autoptr(perf_rings) rings = g_new0(struct perf_rings, 1);
		rings->events = cpu_events_new();
		rings->size = size;

		/* A ring on a target's own event would stop waking us when that thread exits. */
		struct perf_event_attr attr = perf_idle_attr();
		attr.watermark = 1;
		attr.wakeup_watermark = size / 8;
		if (hears_all)
			perf_attr_add_process_records(&attr);
		int failure = cpu_events_open(rings->events, &attr, hears_all ? EVERY_TASK : 0, 0);
		if (failure) {
			perf_fail(failure, error);
			return NULL;
		}
		if (!map_rings(rings))
			return g_steal_pointer(&rings);
	}
	collector_set_error(error, "profd may not lock enough memory for perf's rings.\n"
				   "Raise the limit with `ulimit -l`, or use --collector ptrace.");
	return NULL;
}

size_t perf_rings_size(const struct perf_rings *rings)
{
	return rings->size;
}

void perf_rings_connect(const struct perf_rings *rings, const struct cpu_event *event)
{
	for (guint i = 0; i < rings->events->len; i++) {
		const struct cpu_event *owner = &g_array_index(rings->events, struct cpu_event, i);
		if (owner->cpu == event->cpu)
			ioctl(event->descriptor, PERF_EVENT_IOC_SET_OUTPUT, owner->descriptor);
	}
}

void perf_rings_expect_only_samples(struct perf_rings *rings)
{
	rings->has_only_samples = true;
}

void perf_rings_start(struct perf_rings *rings, struct capture *capture,
		      const struct perf_sample_reader *reader)
{
	rings->capture = capture;
	rings->clock_offset = time_namespace_offsets(getpid()).monotonic;
	capture->has_process_records = true;
	if (reader)
		rings->reader = *reader;
	for (guint i = 0; i < rings->events->len; i++) {
		timeline_add(capture->timeline, &rings->each[i].source);
		rings->each[i].watch = capture_watch(
			capture, g_array_index(rings->events, struct cpu_event, i).descriptor);
	}
}

void perf_rings_finish(struct perf_rings *rings)
{
	for (guint i = 0; i < rings->events->len; i++)
		if (rings->each[i].full_at && rings->each[i].full_at == rings->each[i].tail)
			capture_count_loss(rings->capture,
					   rings->reader.take ? LOST_SAMPLES : LOST_PROCESS_RECORDS,
					   "ring full at the end; perhaps more", 1);
}

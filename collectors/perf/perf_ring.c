/* Maps perf's rings and hands their records on in order of time. */
#include "collectors/perf/perf_ring.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/descriptor.h"
#include "base/failure.h"
#include "collectors/perf/cpu_watch.h"
#include "collectors/perf/process_records.h"
#include "collectors/timeline/ring_bytes.h"
#include "stacks/target/broker.h"

/* The ring of a CPU that comes later may be this much smaller than the others. */
#define MOST_SHRINKING 8
#define LARGEST_PROCESS_RECORD (PATH_MAX + 256)
#define LARGEST_SAMPLE (UINT16_MAX + 256)
/* Other records end with pid and tid, time, and the event's id. */
#define TIME_BEFORE_END 16

struct kernel_symbol_record {
	struct perf_event_header header;
	uint64_t start;
	uint32_t size;
	uint16_t type, flags;
	char name[];
};

struct perf_ring {
	struct timeline_source source;
	struct perf_rings *rings;
	struct perf_event_mmap_page *control;
	struct ring_bytes bytes;
	int cpu;
	/* The event that owns the ring; and the one that writes in its place, or -1. */
	int owner, successor;
	guint watch;
	uint64_t tail;
	/* Of the record that peek() saw. */
	uint64_t time;
	/* Where the ring was last seen too full for a process record, and for any record. */
	uint64_t choked_at, full_at;
};

struct perf_rings {
	GPtrArray *each;
	size_t size;
	bool hears_all, hears_kernel;
	/* The thread that the one ring follows; else 0, which is profd. */
	pid_t tid;
	/* Turns the kernel's time into that of profd's time namespace. */
	int64_t clock_offset;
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
	if (room < LARGEST_PROCESS_RECORD && !ring->rings->reader.has_only_samples)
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

static void take_kernel_symbol(struct capture *capture, const struct kernel_symbol_record *record)
{
	bool is_unloaded = record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	struct kernel_code code = { record->start, record->size,
				    is_unloaded ? record->name : NULL };
	capture_take_kernel_code(capture, &code);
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
		capture_count_loss(rings->capture, rings->reader.unit, "throttled by the kernel",
				   1);
	else if (record->type == PERF_RECORD_KSYMBOL)
		take_kernel_symbol(rings->capture, (const void *)record);
	else
		process_record_apply(rings->capture->processes, record, ring->time);
	release(ring, size);
}

static void ring_free(void *data)
{
	struct perf_ring *ring = data;
	g_clear_handle_id(&ring->watch, g_source_remove);
	if (ring->rings->capture)
		timeline_remove(ring->rings->capture->timeline, &ring->source);
	munmap(ring->control, getpagesize() + ring->bytes.size);
	descriptor_close(&ring->successor);
	close(ring->owner);
	g_free(ring->bytes.joined);
	g_free(ring);
}

void perf_rings_free(struct perf_rings *rings)
{
	g_ptr_array_unref(rings->each);
	g_free(rings);
}

static struct perf_event_attr owner_attr(size_t size, bool hears_all)
{
	struct perf_event_attr attr = perf_idle_attr();
	attr.watermark = 1;
	attr.wakeup_watermark = size / 8;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	if (hears_all)
		perf_attr_add_process_records(&attr);
	return attr;
}

static int open_host_records(size_t size, int cpu, bool hears_kernel)
{
	struct perf_event_attr attr = owner_attr(size, true);
	attr.ksymbol = hears_kernel;
	int event = cpu_event_open(&attr, EVERY_TASK, cpu, 0);
	/* Linux has those records from 5.1 on. */
	attr.ksymbol = 0;
	return event < 0 && errno == EINVAL ? cpu_event_open(&attr, EVERY_TASK, cpu, 0) : event;
}

int perf_rings_open_records(int cpu, bool hears_kernel)
{
	return open_host_records(PROCESS_RING_SIZE, cpu, hears_kernel);
}

static int open_owner(const struct perf_rings *rings, int cpu)
{
	if (rings->hears_all && broker_exists())
		return broker_open_by_id(BROKER_CPU_RECORDS, cpu);
	if (rings->hears_all)
		return open_host_records(rings->size, cpu, rings->hears_kernel);
	/* A ring on a target's own event would stop waking us when that thread exits. */
	struct perf_event_attr attr = owner_attr(rings->size, false);
	return cpu_event_open(&attr, rings->tid, cpu, 0);
}

/* Returns 0 or an errno, which is ENOSPC where too little memory may be locked. */
static int add_ring(struct perf_rings *rings, int cpu, size_t smallest)
{
	int owner = open_owner(rings, cpu);
	if (owner < 0)
		return errno;
	for (size_t size = rings->size, page = getpagesize(); size >= smallest; size /= 2) {
		uint8_t *pages =
			mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, owner, 0);
		if (pages == MAP_FAILED)
			continue;
		struct perf_ring *ring = g_new(struct perf_ring, 1);
		*ring = (struct perf_ring){
			.source = { peek, deliver },
			.rings = rings,
			.control = (void *)pages,
			.bytes = { .data = pages + page, .size = size },
			.cpu = cpu,
			.owner = owner,
			.successor = -1,
		};
		g_ptr_array_add(rings->each, ring);
		return 0;
	}
	close(owner);
	return ENOSPC;
}

static int add_rings(struct perf_rings *rings, const GArray *cpus)
{
	for (guint i = 0; i < cpus->len; i++) {
		int failure = add_ring(rings, g_array_index(cpus, int, i), rings->size);
		if (failure && failure != ENODEV)
			return failure;
	}
	return rings->each->len ? 0 : ENODEV;
}

static struct perf_rings *open_rings(size_t size, const struct scope *scope, pid_t tid,
				     const GArray *cpus, GError **error)
{
	for (; size >= SMALLEST_RING; size /= 2) {
		g_autoptr(perf_rings) rings = g_new0(struct perf_rings, 1);
		rings->each = g_ptr_array_new_with_free_func(ring_free);
		rings->size = size;
		rings->tid = tid;
		rings->hears_all = scope != NULL;
		rings->hears_kernel = scope && !scope->is_for_owner;
		int failure = add_rings(rings, cpus);
		if (!failure)
			return g_steal_pointer(&rings);
		if (failure != ENOSPC) {
			perf_fail(failure, error);
			errno = failure;
			return NULL;
		}
	}
	collector_set_error(error, "profd may not lock enough memory for perf's rings.\n"
				   "Raise the limit with `ulimit -l`.");
	errno = ENOSPC;
	return NULL;
}

struct perf_rings *perf_rings_open(size_t size, const struct scope *scope, GError **error)
{
	g_autoptr(GArray) cpus = cpus_online();
	return open_rings(size, scope, 0, cpus, error);
}

struct perf_rings *perf_rings_open_on_thread(size_t size, pid_t tid, GError **error)
{
	return open_rings(size, NULL, tid, &(GArray){ (char *)&(int){ ANY_CPU }, 1 }, error);
}

size_t perf_rings_size(const struct perf_rings *rings)
{
	return rings->size;
}

GArray *perf_rings_cpus(const struct perf_rings *rings)
{
	GArray *cpus = g_array_new(FALSE, FALSE, sizeof(int));
	for (guint i = 0; i < rings->each->len; i++)
		g_array_append_val(cpus, ((struct perf_ring *)rings->each->pdata[i])->cpu);
	return cpus;
}

static struct perf_ring *find_ring(const struct perf_rings *rings, int cpu)
{
	for (guint i = 0; i < rings->each->len; i++)
		if (((struct perf_ring *)rings->each->pdata[i])->cpu == cpu)
			return rings->each->pdata[i];
	return NULL;
}

int perf_rings_connect(const struct perf_rings *rings, const struct cpu_event *event)
{
	int owner = find_ring(rings, event->cpu)->owner;
	return ioctl(event->descriptor, PERF_EVENT_IOC_SET_OUTPUT, owner) == 0 ? 0 : errno;
}

bool perf_rings_may_be_losing(const struct perf_rings *rings, int cpu)
{
	for (guint i = 0; i < rings->each->len; i++) {
		struct perf_ring *ring = rings->each->pdata[i];
		if (cpu != EVERY_CPU && ring->cpu != cpu)
			continue;
		if (ring->tail == read_head(ring) ? ring->full_at && ring->full_at == ring->tail
						  : next_header(ring)->type == PERF_RECORD_LOST)
			return true;
	}
	return false;
}

/* A thread's ring hangs up for good when that exits. */
static gboolean on_readable(int descriptor, GIOCondition condition, void *data)
{
	struct perf_ring *ring = data;
	if (condition & G_IO_HUP)
		ring->watch = 0;
	capture_drain(ring->rings->capture);
	return !(condition & G_IO_HUP);
}

static void start_ring(struct perf_ring *ring)
{
	timeline_add(ring->rings->capture->timeline, &ring->source);
	ring->watch = g_unix_fd_add(ring->owner, G_IO_IN, on_readable, ring);
}

void perf_rings_start(struct perf_rings *rings, struct capture *capture,
		      const struct perf_sample_reader *reader)
{
	rings->capture = capture;
	rings->clock_offset = time_namespace_offsets(getpid()).monotonic;
	capture->has_process_records |= !reader || !reader->has_only_samples;
	if (reader)
		rings->reader = *reader;
	for (guint i = 0; i < rings->each->len; i++)
		start_ring(rings->each->pdata[i]);
}

static bool is_heard(const struct perf_ring *ring)
{
	return perf_event_is_alive(ring->successor >= 0 ? ring->successor : ring->owner);
}

/* The ring outlives its event, and may still hold records. */
static int renew_ring(struct perf_ring *ring)
{
	struct cpu_event event = { open_owner(ring->rings, ring->cpu), ring->cpu };
	if (event.descriptor < 0)
		return errno;
	int failure = perf_rings_connect(ring->rings, &event);
	int spare = failure ? event.descriptor : ring->successor;
	if (!failure)
		ring->successor = event.descriptor;
	descriptor_close(&spare);
	return failure;
}

int perf_rings_cover(struct perf_rings *rings, int cpu, bool *is_new)
{
	struct perf_ring *ring = find_ring(rings, cpu);
	/* Events on a task last through their CPU's time offline. */
	*is_new = !ring || (rings->hears_all && !is_heard(ring));
	if (!*is_new)
		return 0;
	int failure = ring ? renew_ring(ring)
			   : add_ring(rings, cpu, MAX(SMALLEST_RING, rings->size / MOST_SHRINKING));
	if (!ring && !failure)
		start_ring(find_ring(rings, cpu));
	if (failure != ENODEV && !rings->reader.has_only_samples)
		process_table_doubt(rings->capture->processes);
	return failure;
}

void perf_rings_finish(struct perf_rings *rings)
{
	for (guint i = 0; i < rings->each->len; i++) {
		const struct perf_ring *ring = rings->each->pdata[i];
		if (ring->full_at && ring->full_at == ring->tail)
			capture_count_loss(rings->capture,
					   rings->reader.take ? rings->reader.unit
							      : LOST_PROCESS_RECORDS,
					   "ring full at the end; perhaps more", 1);
	}
}

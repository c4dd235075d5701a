/* The rings of perf events, one on each online CPU, as sources of the timeline. Records of
 * processes go to the process table; samples go to whoever asked for them. */
#pragma once

#include "collectors/capture.h"
#include "collectors/perf/perf_event.h"

#define SMALLEST_RING ((size_t)64 * 1024)
/* For rings that carry process records alone. */
#define PROCESS_RING_SIZE ((size_t)512 << 10)

/* What every sample record starts with. */
struct perf_sample_start {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t kernel_time, event_id;
};

struct perf_sample_reader {
	/* @time is on profd's clock. */
	void (*take)(void *data, const struct perf_sample_start *sample, uint64_t time, int cpu);
	/* The kernel found a ring full. */
	void (*lose)(void *data, uint64_t count);
	void *data;
	/* The rings carry samples alone, so the mappings stay certain when one is full. */
	bool has_only_samples;
	/* What the losses that the rings count themselves are of. */
	enum loss_unit unit;
};

typedef struct perf_rings perf_rings;

/* Each ring gets @size bytes, a power of two; or less, if no more memory may be locked. With
 * no @scope they carry nothing but what is sent. Else they have the process records of the whole
 * host, and, unless it is an ordinary user's, the addresses of code that the kernel makes. */
struct perf_rings *perf_rings_open(size_t size, const struct scope *scope, GError **error);
/* One ring, of ANY_CPU, for events that follow @tid and are not inherited. Sets errno too. */
struct perf_rings *perf_rings_open_on_thread(size_t size, pid_t tid, GError **error);
void perf_rings_free(struct perf_rings *rings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(perf_rings, perf_rings_free)

size_t perf_rings_size(const struct perf_rings *rings);

/* Those that have a ring, as ints. */
GArray *perf_rings_cpus(const struct perf_rings *rings);

/* Sends the records of @event to its CPU's ring, which must exist. Returns 0 or an errno. */
int perf_rings_connect(const struct perf_rings *rings, const struct cpu_event *event);

/* @reader is NULL where there will be no samples. */
void perf_rings_start(struct perf_rings *rings, struct capture *capture,
		      const struct perf_sample_reader *reader);

/* After the start: gives @cpu a ring if it has none, and has it heard again if it was offline.
 * @is_new says whether either was needed. Returns 0 or an errno. */
int perf_rings_cover(struct perf_rings *rings, int cpu, bool *is_new);

/* From a delivery: whether the ring of @cpu, or one of EVERY_CPU, was full at that time. */
bool perf_rings_may_be_losing(const struct perf_rings *rings, int cpu);

/* For the broker: an event with the process records of @cpu; or -1 with errno set. */
int perf_rings_open_records(int cpu, bool hears_kernel);

/* After the last drain: counts a loss that the kernel has had no chance to report. */
void perf_rings_finish(struct perf_rings *rings);

/* Reads the BPF ring in place. libbpf's reader cannot look at a record without taking it. */
#include "collectors/bpf/record_ring.h"

#include <errno.h>
#include <glib-unix.h>
#include <linux/bpf.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/failure.h"
#include "collectors/timeline/ring_bytes.h"

struct record_ring {
	struct timeline_source source;
	/* The ring is readable as soon as it holds anything; this, only when a program says so. */
	int waker;
	uint64_t *consumed;
	const uint64_t *produced;
	struct ring_bytes bytes;
	/* Of the record that peek() saw. */
	uint32_t length;

	struct capture *capture;
	guint watch;
	record_handler *handler;
	void *data;
};

static void consume(struct record_ring *ring)
{
	uint64_t size = BPF_RINGBUF_HDR_SZ + ((ring->length + 7) & ~7u);
	/* Pairs with the kernel's acquire when it reserves room. */
	__atomic_store_n(ring->consumed, *ring->consumed + size, __ATOMIC_RELEASE);
}

static const void *record_bytes(struct record_ring *ring, uint32_t length)
{
	return ring_bytes_at(&ring->bytes, *ring->consumed + BPF_RINGBUF_HDR_SZ, length);
}

static bool peek(struct timeline_source *source, uint64_t *time)
{
	struct record_ring *ring = (struct record_ring *)source;
	/* Both loads pair with the kernel's releases, on reserving and on submitting. */
	while (*ring->consumed != __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE)) {
		const uint32_t *header =
			ring_bytes_at(&ring->bytes, *ring->consumed, sizeof(*header));
		uint32_t length = __atomic_load_n(header, __ATOMIC_ACQUIRE);
		if (length & BPF_RINGBUF_BUSY_BIT)
			return false;
		ring->length = length & ~BPF_RINGBUF_DISCARD_BIT;
		if (length == ring->length) {
			*time = *(const uint64_t *)record_bytes(ring, sizeof(*time));
			return true;
		}
		consume(ring);
	}
	return false;
}

static void deliver(struct timeline_source *source)
{
	struct record_ring *ring = (struct record_ring *)source;
	ring->handler(ring->data, record_bytes(ring, ring->length));
	consume(ring);
}

struct record_ring *record_ring_open(int descriptor, uint32_t size, GError **error)
{
	struct record_ring *ring = g_new0(struct record_ring, 1);
	ring->source = (struct timeline_source){ peek, deliver };
	ring->waker = epoll_create1(EPOLL_CLOEXEC);
	off_t page = getpagesize();
	ring->consumed = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
	ring->produced = mmap(NULL, page + size, PROT_READ, MAP_SHARED, descriptor, page);
	ring->bytes = (struct ring_bytes){ (const uint8_t *)ring->produced + page, size, NULL };
	struct epoll_event edge = { .events = EPOLLIN | EPOLLET };
	if (ring->consumed != MAP_FAILED && ring->produced != MAP_FAILED &&
	    epoll_ctl(ring->waker, EPOLL_CTL_ADD, descriptor, &edge) == 0)
		return ring;
	collector_set_error(error, "profd could not map its BPF ring: %s.\nUse --collector perf.",
			    g_strerror(errno));
	record_ring_free(ring);
	return NULL;
}

void record_ring_free(struct record_ring *ring)
{
	if (ring->capture) {
		g_source_remove(ring->watch);
		timeline_remove(ring->capture->timeline, &ring->source);
	}
	if (ring->consumed != MAP_FAILED)
		munmap(ring->consumed, getpagesize());
	if (ring->produced != MAP_FAILED)
		munmap((void *)ring->produced, getpagesize() + ring->bytes.size);
	close(ring->waker);
	g_free(ring->bytes.joined);
	g_free(ring);
}

static gboolean on_woken(int waker, GIOCondition condition, void *data)
{
	struct record_ring *ring = data;
	struct epoll_event event;
	epoll_wait(waker, &event, 1, 0);
	capture_drain(ring->capture);
	return G_SOURCE_CONTINUE;
}

void record_ring_start(struct record_ring *ring, struct capture *capture, record_handler *handler,
		       void *data)
{
	ring->capture = capture;
	ring->handler = handler;
	ring->data = data;
	timeline_add(capture->timeline, &ring->source);
	ring->watch = g_unix_fd_add(ring->waker, G_IO_IN, on_woken, ring);
}

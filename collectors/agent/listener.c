/* Checks and maps what a target offers as its agent's memory. */
#include "collectors/agent/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/failure.h"
#include "collectors/agent/life.h"

#define FALSE_MEMORY(what)                                                                    \
	"offers memory that " what ".\nRestart the program, with the libprofd-agent of this " \
	"profd."

static void set_events(struct abi_settings *settings, struct event_set selected)
{
	struct event_set heard = selection_with_state(selected);
	memcpy(settings->events, heard.bits, sizeof(settings->events));
}

struct listening *listening_new(const char *events)
{
	struct listening *listening = g_new0(struct listening, 1);
	listening->events = g_strdup(events);
	listening->own_catalogue = catalogue_new_own();
	listening->selected = selection_resolve(events, listening->own_catalogue);
	listening->settings = (struct abi_settings){
		.size = sizeof(struct abi_settings),
		.allocation_interval = ABI_DEFAULT_ALLOCATION_INTERVAL,
		.stack_limit = ABI_STACK_LIMIT,
		.unit_budget = DEFAULT_EVENT_BUFFER / ABI_UNIT_SIZE,
	};
	set_events(&listening->settings, listening->selected);
	cycle_clock_tick(&listening->clock);
	return listening;
}

void listening_free(struct listening *listening)
{
	catalogue_unref(listening->own_catalogue);
	g_free(listening->events);
	g_free(listening);
}

/* A file that can shrink, or that needs huge pages, could answer a read with SIGBUS. */
static gboolean check_file(int fd, uint64_t *size, GError **error)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs system;
	struct stat status;
	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(fd, &system) < 0 ||
	    system.f_type != TMPFS_MAGIC || fstat(fd, &status) < 0)
		return collector_fail(error, FALSE_MEMORY("is not a sealed memfd"));
	*size = status.st_size;
	if (*size < sizeof(struct abi_control))
		return collector_fail(error, FALSE_MEMORY("is too small"));
	return TRUE;
}

gboolean listener_read_header(struct ring_memory *memory, uint64_t size, struct catalogue *own,
			      GError **error)
{
	struct abi_control *control = memory->control;
	/* Pairs with memory_publish(). */
	if (atomic_load(&control->header.magic) != ABI_MAGIC)
		return collector_fail(error, FALSE_MEMORY("has no header"));
	struct abi_header header;
	abi_copy_racing(&header, &control->header, offsetof(struct abi_header, reserved));
	if (header.version != ABI_VERSION || header.machine != ABI_MACHINE)
		return collector_fail(error,
				      "speaks version %u for machine %u, and this profd version %u "
				      "for machine %u.\nUse the profd that came with it.",
				      header.version, header.machine, ABI_VERSION, ABI_MACHINE);
	if (!header.unit_count || header.unit_count > ABI_UNIT_LIMIT ||
	    size < abi_area_offset(header.unit_count, ABI_LISTENER_COUNT) ||
	    header.clock > ABI_CLOCK_CYCLES || header.schema_size > sizeof(control->schema))
		return collector_fail(error, FALSE_MEMORY("has a damaged header"));

	g_autofree char *schema = g_memdup2(control->schema, header.schema_size);
	memory->catalogue = catalogue_parse(own, schema, header.schema_size);
	if (!memory->catalogue)
		return collector_fail(error, FALSE_MEMORY("has a damaged list of events"));
	memory->unit_count = header.unit_count;
	memory->clock = header.clock;
	return TRUE;
}

static void *map(int fd, uint64_t offset, size_t size, int protection, GError **error)
{
	void *address = mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);
	if (address == MAP_FAILED) {
		collector_set_error(error,
				    "offers memory that cannot be mapped: %s.\n"
				    "Raise profd's limit on address space (ulimit -v).",
				    g_strerror(errno));
		return NULL;
	}
	madvise(address, size, MADV_DONTDUMP);
	/* A mapping keeps the lock alive, which no child of profd may do. */
	madvise(address, size, MADV_DONTFORK);
	return address;
}

static struct flock lock_on(unsigned byte)
{
	return (struct flock){
		.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1
	};
}

static bool set_lock(int fd, unsigned slot, short type)
{
	struct flock lock = lock_on(slot);
	lock.l_type = type;
	return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

static void clear_area(const struct listener *listener, unsigned slot)
{
	uint32_t units = listener->memory.unit_count;
	fallocate(listener->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		  (off_t)abi_area_offset(units, slot), (off_t)abi_area_size(units));
}

/* The agent notices a dead recording only when it next needs a chunk. */
static void free_dead_slots(struct listener *listener)
{
	struct abi_control *control = listener->memory.control;
	for (unsigned slot = listener->memory.listener + 1; slot < ABI_LISTENER_COUNT; slot++) {
		if (atomic_load(&control->listeners[slot].phase) == ABI_PHASE_NONE ||
		    !set_lock(listener->fd, slot, F_WRLCK))
			continue;
		abi_listen(control, slot, NULL);
		atomic_store(&control->listeners[slot].phase, ABI_PHASE_NONE);
		clear_area(listener, slot);
		set_lock(listener->fd, slot, F_UNLCK);
	}
}

static gboolean take_slot(struct listener *listener, int announced, GError **error)
{
	for (int slot = 0; slot < ABI_LISTENER_COUNT; slot++) {
		if ((announced >= 0 && announced != slot) || !set_lock(listener->fd, slot, F_WRLCK))
			continue;
		const struct abi_control *control = listener->memory.control;
		listener->life =
			life_hold(listener->fd, (const char *)&control->listeners[slot].life -
							(const char *)control);
		if (!listener->life) {
			set_lock(listener->fd, slot, F_UNLCK);
			continue;
		}
		listener->memory.listener = slot;
		if (announced < 0)
			free_dead_slots(listener);
		return TRUE;
	}
	return collector_fail(error, "already serves %d recordings, which is its limit.\nEnd one.",
			      ABI_LISTENER_COUNT);
}

struct listener *listener_look(int fd, struct catalogue *own, GError **error)
{
	g_autoptr(listener) listener = g_new0(struct listener, 1);
	listener->fd = fd;
	struct ring_memory *memory = &listener->memory;
	uint64_t size;
	if (!check_file(fd, &size, error))
		return NULL;
	memory->control = map(fd, 0, sizeof(*memory->control), PROT_READ | PROT_WRITE, error);
	if (!memory->control || !listener_read_header(memory, size, own, error))
		return NULL;
	return g_steal_pointer(&listener);
}

struct listener *listener_open(int fd, int announced, struct listening *listening, uint64_t since,
			       const struct ring_handler *handler, GError **error)
{
	g_autoptr(listener) listener = listener_look(fd, listening->own_catalogue, error);
	if (!listener || !take_slot(listener, announced, error))
		return NULL;
	struct ring_memory *memory = &listener->memory;
	memory->area = map(fd, abi_area_offset(memory->unit_count, memory->listener),
			   abi_area_size(memory->unit_count), PROT_READ, error);
	if (!memory->area)
		return NULL;

	listener->own_pid = (pid_t)memory->control->header.pid;
	listener->selected = memory->catalogue == listening->own_catalogue
				     ? listening->selected
				     : selection_resolve(listening->events, memory->catalogue);
	struct abi_settings settings = listening->settings;
	set_events(&settings, listener->selected);
	listener->reader = ring_reader_new(memory, &settings, announced >= 0, since,
					   &listening->clock, handler);
	return g_steal_pointer(&listener);
}

bool listener_has_writer(const struct listener *listener)
{
	struct flock lock = lock_on(ABI_OWNER_LOCK);
	return fcntl(listener->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void listener_free(struct listener *listener)
{
	struct ring_memory *memory = &listener->memory;
	if (listener->reader) {
		ring_reader_free(listener->reader);
		clear_area(listener, memory->listener);
	}
	if (listener->life) {
		life_release(listener->life);
		set_lock(listener->fd, memory->listener, F_UNLCK);
	}
	if (memory->area)
		munmap((void *)memory->area, abi_area_size(memory->unit_count));
	if (memory->control)
		munmap(memory->control, sizeof(*memory->control));
	g_clear_pointer(&memory->catalogue, catalogue_unref);
	close(listener->fd);
	g_free(listener);
}

/* A target with a wild pointer or a broken agent.
 *   scribbler memory SEED   raises events of all shapes, and writes noise over what it raised
 *   scribbler offers        hands its own recording descriptors that are not an agent's memory */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <profd/agent.h>

#include "agent/abi/layout.h"
#include "tests/workloads/workload.h"

#define UNITS 8
#define ROUNDS 150

/* Given an old size of 0, mremap() maps more of the same file. */
static struct abi_control *map_own_memory(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	for (char line[512]; fgets(line, sizeof(line), maps);)
		if (strstr(line, " rw-s 00000000 ") && strstr(line, ABI_MEMFD_NAME))
			return mremap((void *)strtoul(line, NULL, 16), 0, abi_area_offset(UNITS, 1),
				      MREMAP_MAYMOVE);
	abort();
}

static void scribble(volatile void *start, size_t size, unsigned count)
{
	while (count--)
		((volatile uint8_t *)start)[rand() % size] = rand() % 256 >> rand() % 8;
}

static void raise_all_shapes(uint64_t number)
{
	const uint64_t addresses[] = { number, number + 1 };
	profd_label_set("key", number % 2 ? "value" : NULL);
	profd_span_begin("span");
	profd_counter("counter", (double)number);
	PROFD_RAISE(method_name, number, "name");
	PROFD_RAISE(jit_done, number, number << 12, 100);
	PROFD_RAISE(gc_moves, 2, addresses, addresses);
	PROFD_RAISE(gc_event, number % 10, 1);
	PROFD_RAISE(method_enter, number, 0);
	PROFD_RAISE(exception_type, number, "_ZTSSt9exception");
	PROFD_RAISE(native_allocation, number, 100, 1000);
	PROFD_RAISE(lock_contention, number, 0);
	PROFD_RAISE(lock_acquired, number, 1000);
	PROFD_RAISE(method_leave, number, 0);
	profd_span_end();
}

static void scribble_memory(void)
{
	struct abi_control *control = map_own_memory();
	struct abi_listener *listener = &control->listeners[0];
	for (int round = 0; round < ROUNDS; round++) {
		for (uint64_t i = 0; i < 10; i++)
			raise_all_shapes(i);
		scribble(control + 1, abi_area_size(UNITS), 100);
		scribble(control->contexts, sizeof(*control->contexts), 10);
		scribble(control->state, 2048, 2);
		scribble(listener->lost, sizeof(listener->lost) + sizeof(uint64_t), 1);
		usleep(2000);
	}
	for (int round = 0; round < ROUNDS / 5; round++) {
		scribble(control, offsetof(struct abi_control, contexts), 20000);
		scribble(&control->header, offsetof(struct abi_header, reserved), 4);
		raise_all_shapes(round);
		usleep(2000);
	}
}

static int connect_to_own_recording(void)
{
	struct abi_settings settings;
	const char *digits = getenv(ABI_ENVIRONMENT);
	for (size_t i = 0; i < sizeof(settings); i++)
		((uint8_t *)&settings)[i] =
			strtoul((char[]){ digits[2 * i], digits[2 * i + 1], 0 }, NULL, 16);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = strlen(settings.socket_name);
	memcpy(address.sun_path + 1, settings.socket_name, length);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	if (connect(fd, (void *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length) < 0)
		abort();
	return fd;
}

static void offer(int fd, int listener)
{
	struct abi_announcement announcement = { sizeof(announcement), listener };
	_Alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof(fd))] = { 0 };
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &announcement, sizeof(announcement) },
		.msg_iovlen = 1,
		.msg_control = space,
		.msg_controllen = sizeof(space),
	};
	struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
	*rights = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
	sendmsg(connect_to_own_recording(), &message, 0);
}

static int make_memory(off_t size, int seals)
{
	int fd = memfd_create(ABI_MEMFD_NAME, MFD_ALLOW_SEALING);
	if (ftruncate(fd, size) < 0 || fcntl(fd, F_ADD_SEALS, seals) < 0)
		abort();
	return fd;
}

static void make_offers(void)
{
	off_t size = (off_t)abi_area_offset(UNITS, ABI_LISTENER_COUNT);
	int ends[2];
	if (pipe(ends) < 0)
		abort();
	/* This one never speaks. */
	connect_to_own_recording();
	for (int listener = -1; listener <= 0; listener++) {
		offer(ends[0], listener);
		offer(make_memory(size, 0), listener);
		offer(make_memory(ABI_PAGE_SIZE, F_SEAL_SHRINK), listener);
		offer(make_memory(size, F_SEAL_SHRINK), listener);
		offer(make_memory(size, F_SEAL_SHRINK | F_SEAL_WRITE), listener);
	}
	PROFD_RAISE(gc_resize, 7);
}

int main(int argc, char **argv)
{
	if (strcmp(argv[1], "offers") == 0) {
		make_offers();
	} else {
		srand(atoi(argv[2]));
		scribble_memory();
	}
}

/* Keeps the thread's robust list. A pthread mutex would put the list's pointers in the target's
 * reach; here each entry has a private page, just below the shared page that holds its word. */
#include "collectors/agent/life.h"

#include <glib.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/abi/layout.h"

#define CLEARING_POLLS 100
#define CLEARING_POLL_MICROSECONDS 1000

struct life {
	struct robust_list entry;
	struct robust_list *previous;
};

static __thread struct robust_list_head head;
/* A child of fork() begins with no list. */
static __thread pid_t registered_tid;

static _Atomic uint32_t *word_of(struct life *life)
{
	return (_Atomic uint32_t *)((char *)life + getpagesize());
}

static struct life *map_entry(int fd, uint64_t offset)
{
	size_t page = getpagesize();
	char *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pages == MAP_FAILED)
		return NULL;
	if (mmap(pages + page, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
		 (off_t)(offset - offset % page)) == MAP_FAILED) {
		munmap(pages, 2 * page);
		return NULL;
	}
	/* A mapping keeps the file's locks alive, which no child of profd may do. */
	madvise(pages, 2 * page, MADV_DONTFORK);
	return (struct life *)(pages + offset % page);
}

static void link_after(struct robust_list *previous, struct robust_list *next)
{
	/* The kernel may read the list between any two instructions. */
	atomic_signal_fence(memory_order_seq_cst);
	previous->next = next;
	if (next != &head.list)
		((struct life *)next)->previous = previous;
}

static void unlist(struct life *life)
{
	link_after(life->previous, life->entry.next);
	munmap((char *)life - (uintptr_t)life % getpagesize(), 2 * getpagesize());
}

struct life *life_hold(int fd, uint64_t offset)
{
	struct life *life = map_entry(fd, offset);
	if (!life)
		return NULL;
	if (registered_tid != gettid()) {
		registered_tid = gettid();
		head = (struct robust_list_head){ { &head.list }, getpagesize(), NULL };
		syscall(SYS_set_robust_list, &head, sizeof(head));
	}
	link_after(&life->entry, head.list.next);
	link_after(&head.list, &life->entry);

	for (int poll = 0; poll < CLEARING_POLLS; poll++) {
		uint32_t earlier = atomic_load(word_of(life));
		if (earlier != ABI_LIFE_CLEARING &&
		    atomic_compare_exchange_strong(word_of(life), &earlier, registered_tid))
			return life;
		g_usleep(CLEARING_POLL_MICROSECONDS);
	}
	unlist(life);
	return NULL;
}

void life_release(struct life *life)
{
	atomic_store(word_of(life), 0);
	unlist(life);
}

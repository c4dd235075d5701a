/* Maps files that may shrink, and survives it when they do. */
#include "stacks/target/image/file_view.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t into_page(const void *address)
{
	return (uintptr_t)address % getpagesize();
}

/* A handler gets no argument to find it by. */
static struct sigaction earlier_action;

/* Only a file mapping that has lost its page raises BUS_ADRERR. */
static void replace_lost_page(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	char *page = (char *)info->si_addr - into_page(info->si_addr);
	if (info->si_code != BUS_ADRERR ||
	    mmap(page, getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
		    MAP_FAILED) {
		errno = saved_errno;
		if (earlier_action.sa_flags & SA_SIGINFO) {
			earlier_action.sa_sigaction(number, info, context);
			return;
		}
		signal(number, SIG_DFL);
		raise(number);
	}
	errno = saved_errno;
}

static void catch_lost_pages(void)
{
	struct sigaction action = { .sa_sigaction = replace_lost_page,
				    .sa_flags = SA_SIGINFO | SA_RESTART };
	sigaction(SIGBUS, &action, &earlier_action);
}

static size_t reserved_size(size_t size)
{
	size_t page = getpagesize();
	return (size + page - 1) / page * page + page;
}

bool file_view_reserve(struct file_view *view, size_t size)
{
	void *bytes = mmap(NULL, reserved_size(size), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (bytes == MAP_FAILED)
		return false;
	*view = (struct file_view){ bytes, size };
	return true;
}

bool file_view_place(struct file_view *view, size_t position, int fd, uint64_t offset, size_t size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, catch_lost_pages);

	size_t lead = offset % getpagesize();
	return mmap(view->bytes + position - lead, lead + size, PROT_READ, MAP_PRIVATE | MAP_FIXED,
		    fd, (off_t)(offset - lead)) != MAP_FAILED;
}

bool file_view_map(struct file_view *view, int fd, uint64_t offset, size_t size)
{
	size_t lead = offset % getpagesize();
	if (!size || !file_view_reserve(view, lead + size))
		return false;
	if (!file_view_place(view, lead, fd, offset, size)) {
		file_view_clear(view);
		return false;
	}
	view->bytes += lead;
	view->size = size;
	return true;
}

void file_view_clear(struct file_view *view)
{
	size_t lead = into_page(view->bytes);
	if (view->bytes)
		munmap(view->bytes - lead, reserved_size(lead + view->size));
	*view = (struct file_view){ 0 };
}

bool file_read_exactly(int fd, void *buffer, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = TEMP_FAILURE_RETRY(
			pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done)));
		if (count <= 0)
			return false;
		done += (size_t)count;
	}
	return true;
}

void *file_read_new(int fd, size_t size, uint64_t offset)
{
	g_autofree char *bytes = g_malloc0(size + 1);
	return file_read_exactly(fd, bytes, size, offset) ? g_steal_pointer(&bytes) : NULL;
}

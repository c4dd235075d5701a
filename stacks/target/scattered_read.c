/* process_vm_readv() with many vectors; any other memory is read a piece at a time. */
#include "stacks/target/scattered_read.h"

#include <errno.h>
#include <limits.h>
#include <sys/uio.h>

/* The kernel pins the pages of each remote vector by itself, so neighbours are joined. */
static ssize_t read_vectors(pid_t pid, const struct memory_piece *pieces, size_t count)
{
	struct iovec here[IOV_MAX], there[IOV_MAX];
	size_t joined = 0;
	for (size_t i = 0; i < count; i++) {
		here[i] = (struct iovec){ pieces[i].to, pieces[i].size };
		if (i && pieces[i].address == pieces[i - 1].address + pieces[i - 1].size)
			there[joined - 1].iov_len += pieces[i].size;
		else // NOLINTNEXTLINE(performance-no-int-to-ptr)
			there[joined++] =
				(struct iovec){ (void *)pieces[i].address, pieces[i].size };
	}
	return process_vm_readv(pid, here, count, there, joined, 0);
}

void scattered_read(struct process *process, struct memory_piece *pieces, size_t count)
{
	const struct memory_piece *end = pieces + count;
	bool is_live = process->memory == &process->live_memory && !process->has_ended;
	while (is_live && pieces < end) {
		const struct memory_piece *last = pieces + MIN(end - pieces, IOV_MAX);
		ssize_t done =
			read_vectors(process->stand_in ?: process->pid, pieces, last - pieces);
		if (done < 0 && errno != EFAULT)
			break;
		for (; pieces < last && done >= (ssize_t)pieces->size; pieces++) {
			done -= (ssize_t)pieces->size;
			pieces->is_read = true;
		}
		/* The kernel stops at the first that it cannot read. */
		if (pieces < last)
			(pieces++)->is_read = false;
	}
	for (; pieces < end; pieces++)
		pieces->is_read = target_memory_read(process->memory, pieces->address, pieces->to,
						     pieces->size);
}

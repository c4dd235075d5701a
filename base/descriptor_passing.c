/* SCM_RIGHTS. */
#include "base/descriptor_passing.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/descriptor.h"

ssize_t send_with_descriptor(int socket, const void *data, size_t size, int descriptor)
{
	_Alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof(int))] = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)data, size },
				  .msg_iovlen = 1 };
	if (descriptor >= 0) {
		message.msg_control = space;
		message.msg_controllen = sizeof(space);
		struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
		*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
					    .cmsg_level = SOL_SOCKET,
					    .cmsg_type = SCM_RIGHTS };
		memcpy(CMSG_DATA(rights), &descriptor, sizeof(int));
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

static int take_first_descriptor(struct msghdr *message)
{
	struct cmsghdr *rights = CMSG_FIRSTHDR(message);
	if (!rights || rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS)
		return -1;
	int fd = -1;
	for (size_t at = rights->cmsg_len - CMSG_LEN(0); at >= sizeof(fd); at -= sizeof(fd)) {
		descriptor_close(&fd);
		memcpy(&fd, CMSG_DATA(rights) + at - sizeof(fd), sizeof(fd));
	}
	return fd;
}

static ssize_t receive_once(int socket, void *data, size_t size, int flags, int *descriptor)
{
	_Alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof(int))];
	struct msghdr message = {
		.msg_iov = &(struct iovec){ data, size },
		.msg_iovlen = 1,
		.msg_control = space,
		.msg_controllen = sizeof(space),
	};
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC));
	*descriptor = got >= 0 ? take_first_descriptor(&message) : -1;
	return got;
}

ssize_t receive_with_descriptor(int socket, void *data, size_t size, int flags, int *descriptor)
{
	ssize_t got = receive_once(socket, data, size, flags, descriptor);
	/* Linux looks for a packet, and only then for a close. A peer that does both in between
	 * seems to have left without a word. */
	if (got == 0 && *descriptor < 0 && flags & MSG_DONTWAIT)
		got = receive_once(socket, data, size, flags, descriptor);
	return got;
}

/* Sets a listener's slot up on a recording's behalf, and sends it the memfd. */
#include "agent/core/announce.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "agent/core/descriptor.h"
#include "agent/core/memory.h"
#include "agent/core/text.h"

/* Anyone may take the name of a socket that is gone, so its owner is checked.
 * Returns a negated errno on failure. */
static int connect_to(const struct abi_settings *settings)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = strnlen(settings->socket_name, sizeof(settings->socket_name));
	if (!length)
		return -EINVAL;
	memcpy(address.sun_path + 1, settings->socket_name, length);

	int fd = (int)system_call(SYS_socket, AF_UNIX,
				  SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd < 0)
		return fd;
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);
	length += offsetof(struct sockaddr_un, sun_path) + 1;
	int result = (int)system_call(SYS_connect, fd, &address, length);
	if (result == 0 &&
	    system_call(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	    peer.uid == settings->socket_uid)
		return fd;
	system_call(SYS_close, fd);
	return result ?: -EPERM;
}

bool announce_wake(const struct abi_settings *settings)
{
	int connection = connect_to(settings);
	if (connection >= 0)
		system_call(SYS_close, connection);
	return connection != -ECONNREFUSED;
}

static bool send_descriptor(int connection, int fd, int listener)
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
	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	rights->cmsg_len = CMSG_LEN(sizeof(fd));
	memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
	return system_call(SYS_sendmsg, connection, &message, MSG_NOSIGNAL) > 0;
}

static int take_slot(int fd, const struct abi_settings *settings)
{
	for (unsigned index = 0; index < ABI_LISTENER_COUNT; index++) {
		if (!memory_lock(fd, index))
			continue;
		struct abi_listener *listener = &agent.control->listeners[index];
		listener->settings = *settings;
		/* An older recording's are shorter, and what lies behind them is not its own. */
		if (settings->size > sizeof(*settings))
			listener->settings.size = sizeof(*settings);
		atomic_store(&listener->unit_limit, settings->unit_budget);
		atomic_fetch_add(&listener->session, 1);
		atomic_store(&listener->phase, ABI_PHASE_STARTING);
		abi_listen(agent.control, index, settings);
		return (int)index;
	}
	return -1;
}

static bool announce(const struct abi_settings *settings, int own)
{
	int connection = connect_to(settings);
	if (connection < 0)
		return false;
	/* A second description of the file, whose lock can travel to the recording and die with it.
	 * Without procfs there is none, and the recording takes a slot by itself. */
	int fd = descriptor_reopen(own, O_RDWR);
	int listener = fd >= 0 ? take_slot(fd, settings) : -1;
	bool is_sent = send_descriptor(connection, fd >= 0 ? fd : own, listener);
	if (!is_sent && listener >= 0) {
		abi_listen(agent.control, listener, NULL);
		atomic_store(&agent.control->listeners[listener].phase, ABI_PHASE_NONE);
	}
	if (is_sent && listener > 0)
		memory_grow(PART_FIRST_AREA + listener, own);
	if (fd >= 0)
		system_call(SYS_close, fd);
	system_call(SYS_close, connection);
	return is_sent;
}

bool announce_to_environment(int fd)
{
	bool is_heard = false;
	for (const char *text = secure_getenv(ABI_ENVIRONMENT); text && *text;) {
		size_t length = 0;
		while (text[length] && text[length] != ',')
			length++;
		struct abi_settings settings = { 0 };
		uint8_t *bytes = (uint8_t *)&settings;
		for (size_t i = 0; i < length / 2 && i < sizeof(settings); i++)
			bytes[i] = text_digit(text[2 * i]) << 4 | text_digit(text[2 * i + 1]);
		is_heard |= announce(&settings, fd);
		text += length + (text[length] == ',');
	}
	return is_heard;
}

/* The phase is not asked: a recording lets go of a parent that exits at once, yet wants its child.
 * The socket of one that has ended refuses. */
bool announce_to_listeners_of(struct abi_control *parent, int fd)
{
	bool is_heard = false;
	for (unsigned index = 0; index < ABI_LISTENER_COUNT; index++) {
		const struct abi_listener *listener = &parent->listeners[index];
		/* Reading a hole would fill it, and slots are taken from the first on. */
		if (!atomic_load(&listener->session))
			break;
		struct abi_settings settings;
		abi_copy_racing(&settings, &listener->settings, sizeof(settings));
		if (announce(&settings, fd))
			is_heard = true;
		else if (atomic_load(&listener->phase) != ABI_PHASE_NONE &&
			 !(atomic_load(&listener->life) & FUTEX_OWNER_DIED))
			atomic_fetch_or(&parent->header.notices, ABI_NOTICE_CHILD_UNHEARD);
	}
	return is_heard;
}

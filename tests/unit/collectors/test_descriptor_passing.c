/* Descriptors on a socket, with the kernel's false end of file played on demand. */
#include <fcntl.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/descriptor_passing.h"
#include "tests/unit/suite.h"

static bool misses_next_message;

ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
	if (!misses_next_message)
		return syscall(SYS_recvmsg, fd, message, flags);
	misses_next_message = false;
	return 0;
}

START_TEST(last_message_arrives_though_the_close_was_seen_first)
{
	int ends[2], descriptor;
	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	ck_assert_int_eq(send_with_descriptor(ends[1], "word", 5, STDERR_FILENO), 5);
	close(ends[1]);

	char text[8];
	misses_next_message = true;
	ck_assert_int_eq(
		receive_with_descriptor(ends[0], text, sizeof(text), MSG_DONTWAIT, &descriptor), 5);
	ck_assert_str_eq(text, "word");
	ck_assert_int_eq(fcntl(descriptor, F_GETFD), FD_CLOEXEC);

	ck_assert_int_eq(
		receive_with_descriptor(ends[0], text, sizeof(text), MSG_DONTWAIT, &descriptor), 0);
	ck_assert_int_eq(descriptor, -1);
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, last_message_arrives_though_the_close_was_seen_first);
}

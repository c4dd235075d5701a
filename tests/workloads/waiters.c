/* A thread for each kind of thing to wait on, named for it. It prints what only it can know, and
 * makes its files in the current folder. With "reuse", one thread reads a pipe and a socket in
 * turn under one descriptor. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

struct {
	char before[40];
	pthread_mutex_t lock;
} queue;

#define WAITER(name, call)                                   \
	static void *name(void *data)                        \
	{                                                    \
		int fd __attribute__((unused)) = (long)data; \
		return (void *)(long)(call);                 \
	}

static char bytes[1 << 17];

static int select_one(int fd)
{
	fd_set set;
	FD_ZERO(&set);
	FD_SET(fd, &set);
	return select(fd + 1, &set, NULL, NULL, NULL);
}

WAITER(in_lock, pthread_mutex_lock(data))
WAITER(in_read, read(fd, bytes, 8))
WAITER(in_write, write(fd, bytes, sizeof(bytes)))
WAITER(in_flock, flock(fd, LOCK_EX))
WAITER(in_accept, accept(fd, NULL, NULL))
WAITER(in_poll, poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1))
WAITER(in_wide_poll, poll((struct pollfd[3]){ { .fd = fd }, { .fd = fd }, { .fd = fd } }, 3, -1))
WAITER(in_select, select_one(fd))
WAITER(in_epoll, epoll_wait(fd, &(struct epoll_event){ 0 }, 1, -1))
WAITER(in_wait, waitpid(fd, NULL, 0))
WAITER(in_sleep, sleep(86400))

static void start(const char *name, void *(*run)(void *), long data)
{
	pthread_t thread;
	pthread_create(&thread, NULL, run, (void *)data);
	pthread_setname_np(thread, name);
}

/* Gives @fd to a child that sleeps under that name, as its only descriptor. */
static pid_t hand_over(int fd, const char *program)
{
	if (access(program, F_OK) && symlink("/bin/sleep", program))
		abort();
	pid_t pid = vfork();
	if (!pid) {
		dup2(fd, 0);
		closefrom(1);
		execl(program, program, "inf", NULL);
		_exit(1);
	}
	close(fd);
	return pid;
}

static long inode(int fd)
{
	struct stat status;
	fstat(fd, &status);
	return (long)status.st_ino;
}

static int listen_at(void *address, socklen_t size)
{
	int fd = socket(((struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
	if (bind(fd, address, size) || listen(fd, 4) || getsockname(fd, address, &size))
		abort();
	return fd;
}

static int connect_to(void *address, socklen_t size, int type)
{
	int fd = socket(((struct sockaddr *)address)->sa_family, type, 0);
	if (connect(fd, address, size))
		abort();
	return fd;
}

static void start_sockets(void)
{
	struct sockaddr_in inet = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int server = listen_at(&inet, sizeof(inet));
	int client = connect_to(&inet, sizeof(inet), SOCK_STREAM);
	accept(server, NULL, NULL);
	printf("port %d\n", ntohs(inet.sin_port));
	start("tcp", in_read, client);
	start("poll", in_poll, client);
	start("select", in_select, client);
	start("wide poll", in_wide_poll, client);
	start("accept", in_accept, server);
	start("udp", in_read, connect_to(&inet, sizeof(inet), SOCK_DGRAM));

	struct sockaddr_un local = { AF_UNIX, "server.sock" };
	server = listen_at(&local, sizeof(local));
	client = connect_to(&local, sizeof(local), SOCK_STREAM);
	printf("server %d\n", hand_over(accept(server, NULL, NULL), "./server"));
	start("unix", in_read, client);
	start("unix accept", in_accept, server);

	/* Its peer is not known while the connection waits to be accepted. */
	struct sockaddr_un abstract = { .sun_family = AF_UNIX };
	socklen_t size = sizeof(sa_family_t) + 1 +
			 sprintf(abstract.sun_path + 1, "waiters-%ld", inode(server));
	listen_at(&abstract, size);
	printf("abstract %ld\n", inode(server));
	start("abstract", in_read, connect_to(&abstract, size, SOCK_STREAM));
}

static void start_pipes(void)
{
	int in[2], out[2];
	if (pipe(in) || pipe(out) || mkfifo("fifo", 0600))
		abort();
	pid_t producer = hand_over(in[1], "./producer");
	hand_over(out[0], "./consumer");
	printf("in %ld\nout %ld\nproducer %d\n", inode(in[0]), inode(out[1]), producer);
	start("pipe read", in_read, in[0]);
	start("pipe write", in_write, out[1]);
	start("child", in_wait, producer);
	start("any child", in_wait, -1);
	hand_over(open("fifo", O_RDWR), "./producer");
	start("fifo", in_read, open("fifo", O_RDONLY));
	if (mkfifo("both", 0600))
		abort();
	start("fifo for both", in_read, open("both", O_RDWR));
	hand_over(open("both", O_WRONLY), "./producer");
	hand_over(open("both", O_RDONLY), "./consumer");
}

static void start_others(void)
{
	pthread_mutex_t *on_heap = calloc(1, sizeof(pthread_mutex_t));
	pthread_mutex_lock(&queue.lock);
	pthread_mutex_lock(on_heap);
	int epoll = epoll_create1(0);
	printf("queue %lu\nheap %lu\nepoll %d\n", (long)&queue.lock, (long)on_heap, epoll);
	start("queue", in_lock, (long)&queue.lock);
	start("heap", in_lock, (long)on_heap);
	flock(open("secret.lock", O_CREAT | O_RDWR, 0600), LOCK_EX);
	start("file", in_flock, open("secret.lock", O_RDWR));
	char name[101] = { 0 };
	memset(name, 'x', sizeof(name) - 1);
	for (int i = 0; i < 3; i++)
		if (mkdir(name, 0700) || chdir(name))
			abort();
	flock(open("deep", O_CREAT | O_RDWR, 0600), LOCK_EX);
	start("long path", in_flock, open("deep", O_RDWR));
	start("device", in_read, open("/dev/ptmx", O_RDWR | O_NOCTTY));
	start("eventfd", in_read, eventfd(0, 0));
	start("epoll", in_epoll, epoll);
	start("sleep", in_sleep, 0);
}

static int ends[2][2];

static void *answer(void *data)
{
	for (int *pair = data;; usleep(300))
		if (write(pair[1], "", 1) < 0)
			abort();
}

FRAME static void read_pipe(void)
{
	if (dup2(ends[0][0], 100) < 0 || read(100, bytes, 64) < 0)
		abort();
}

FRAME static void read_socket(void)
{
	if (dup2(ends[1][0], 100) < 0 || read(100, bytes, 64) < 0)
		abort();
}

static void *read_in_turn(void *unused)
{
	for (;;) {
		read_pipe();
		read_socket();
	}
}

/* After a line of input, the descriptor of the thread "robbed" is another file's, and that of
 * "misled" another pipe's. */
static void reuse(void)
{
	int robbed[2], misled[2], other[2];
	if (pipe(ends[0]) || socketpair(AF_UNIX, SOCK_STREAM, 0, ends[1]) || pipe(robbed) ||
	    pipe(misled) || pipe(other))
		abort();
	start("robbed", in_read, robbed[0]);
	start("misled", in_read, misled[0]);
	puts("started");
	fflush(stdout);
	getchar();
	dup2(eventfd(0, 0), robbed[0]);
	dup2(other[0], misled[0]);
	start("answer", answer, (long)ends[0]);
	start("answer", answer, (long)ends[1]);
	start("in turn", read_in_turn, 0);
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		reuse();
	} else {
		start_sockets();
		start_pipes();
		start_others();
	}
	puts("ready");
	fflush(stdout);
	pause();
}

/* One request at a time on HotSpot's attach socket. */
#include "stacks/runtimes/hotspot/attach.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "stacks/target/image/safe_open.h"
#include "stacks/target/root_folder.h"

#define CHECK_INTERVAL_MS 20
/* The JVM's compilers wait while it writes, so it rests this many times as long. */
#define REST_FACTOR 10
/* The protocol's version, the command, and three arguments. */
#define REQUEST "1\0jcmd\0Compiler.perfmap\0\0"

struct follower {
	struct jit_process *jit;
	/* Of the request that is under way; or -1. */
	int connection;
	uint64_t request_time, next_time, unnamed_frames;
	/* Its first character is 0 for a success. */
	char answer;
};

/* The socket must be the JVM's own: a link may lead to one where a connection has effects. */
static int connect_to(const struct jit_process *jit)
{
	char path[64];
	g_snprintf(path, sizeof(path), "/tmp/.java_pid%d", jit->files.own_pid);
	auto_close int socket_file = open_path(root_folder_descriptor(jit->process->root), path);
	if (socket_file < 0)
		return -1;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	g_snprintf(address.sun_path, sizeof(address.sun_path), "/proc/thread-self/fd/%d",
		   socket_file);
	struct stat file;
	struct ucred peer;
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool is_its_own =
		fstat(socket_file, &file) == 0 && file.st_uid == jit->files.user &&
		connect(fd, &address, sizeof(address)) == 0 &&
		getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
		peer.pid == jit->process->pid;
	if (!is_its_own)
		descriptor_close(&fd);
	return fd;
}

static void ask(struct follower *follower)
{
	follower->connection = connect_to(follower->jit);
	if (follower->connection < 0)
		return;
	send(follower->connection, REQUEST, sizeof(REQUEST), MSG_NOSIGNAL);
	follower->unnamed_frames = follower->jit->unnamed_frames;
	follower->request_time = clock_now();
	follower->answer = '\0';
}

static bool is_answered(struct follower *follower)
{
	char text[4096];
	ssize_t size = recv(follower->connection, text, sizeof(text), 0);
	if (size > 0 && !follower->answer)
		follower->answer = text[0];
	return size == 0 || (size < 0 && errno != EAGAIN);
}

static gboolean check(void *data)
{
	struct follower *follower = data;
	struct jit_process *jit = follower->jit;
	uint64_t now = clock_now();
	if (jit->process->has_ended || jit->end_time)
		return G_SOURCE_REMOVE;
	if (follower->connection < 0) {
		if (now >= follower->next_time && jit->unnamed_frames != follower->unnamed_frames)
			ask(follower);
		return G_SOURCE_CONTINUE;
	}
	if (!is_answered(follower))
		return G_SOURCE_CONTINUE;
	descriptor_close(&follower->connection);
	follower->next_time = now + REST_FACTOR * (now - follower->request_time);
	jit_process_read_all(jit);
	if (!follower->answer || jit_process_has_source(jit))
		return G_SOURCE_CONTINUE;
	notes_add(jit->store->notes,
		  "the Java methods of pid %d have no names: it wrote no perf map when asked.\n"
		  "Use Java 16 or later, with a /tmp that it can write.",
		  jit->process->pid);
	return G_SOURCE_REMOVE;
}

static void follower_free(void *data)
{
	struct follower *follower = data;
	follower->jit->timer = 0;
	descriptor_close(&follower->connection);
	g_free(follower);
}

void hotspot_attach_follow(struct jit_process *jit)
{
	struct follower *follower = g_new(struct follower, 1);
	*follower = (struct follower){ .jit = jit, .connection = -1 };
	jit->timer = g_timeout_add_full(G_PRIORITY_DEFAULT, CHECK_INTERVAL_MS, check, follower,
					follower_free);
}

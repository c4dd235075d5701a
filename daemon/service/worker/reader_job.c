/* A reader (stacks/target/closed_memory.h). As root it only opens one process's memory, mappings
 * and engine. It then gives up its rights, enters a sandbox, and answers its worker. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "daemon/service/access.h"
#include "daemon/service/worker/broker_process.h"
#include "daemon/service/worker/reader_sandbox.h"
#include "daemon/service/worker/worker.h"
#include "stacks/runtimes/engine/closed_access.h"
#include "stacks/runtimes/jit/closed_code.h"
#include "stacks/runtimes/jit/target_code.h"
#include "stacks/runtimes/table.h"
#include "stacks/target/closed_memory.h"
#include "stacks/target/image/elf_file.h"
#include "stacks/target/image/safe_open.h"

/* So long after its last question it is killed, whether it is idle, stopped or stuck. */
#define LIFE_SECONDS 30
#define LIFE_OF_MAPPINGS SECOND

struct reader {
	/* The part of the memory that is executable. First, so that it finds the rest. */
	struct target_memory code_memory;
	struct descriptor_memory memory;
	int maps;
	/* Holds the executable mappings, as they were at that time. */
	struct process *process;
	uint64_t maps_time, question_time;
	struct target_code *code;
	struct runtime_file file;
	struct served_engine engine;
};

static void read_mappings(struct reader *reader)
{
	struct address_space *space = &reader->process->space;
	address_space_clear(space);
	address_space_init(space, 0);
	/* A part at a time: the process decides how long the file is. */
	g_autoptr(GString) text = g_string_new(NULL);
	char part[4096];
	off_t done = 0;
	for (ssize_t size; (size = pread(reader->maps, part, sizeof(part), done)) > 0;
	     done += size) {
		g_string_append_len(text, part, size);
		char *end = strrchr(text->str, '\n');
		if (!end)
			continue;
		*end = '\0';
		for (struct maps_reader each = { .rest = text->str }; maps_reader_next(&each);)
			address_space_map(space, &each.file, each.file_offset, 0);
		g_string_erase(text, 0, end + 1 - text->str);
	}
	reader->maps_time = clock_now();
}

static struct mapping *find_mapping(const struct reader *reader, uint64_t address)
{
	return address_space_find(&reader->process->space, (struct process_address){ address });
}

/* Rules or frames that were derived from data would tell the worker of that data. */
static bool is_code(void *data, uint64_t address)
{
	struct reader *reader = data;
	uint64_t life = find_mapping(reader, address) ? LIFE_OF_MAPPINGS : 0;
	if (reader->maps_time + life < reader->question_time)
		read_mappings(reader);
	return find_mapping(reader, address);
}

static size_t read_code(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
	struct reader *reader = (struct reader *)memory;
	if (!is_code(reader, address)) {
		errno = EFAULT;
		return 0;
	}
	uint64_t end = address;
	for (const struct mapping *next;
	     end - address < size && (next = find_mapping(reader, end));)
		end = next->file.end.value;
	return reader->memory.memory.read(&reader->memory.memory, address, to,
					  MIN(size, end - address));
}

static int open_engine_file(const struct mapping *mapping, pid_t tid)
{
	if (!mapping || !mapping->file.path)
		return -1;
	g_autofree char *path = g_strdup_printf(
		"/proc/%d/map_files/%" G_GINT64_MODIFIER "x-%" G_GINT64_MODIFIER "x", tid,
		mapping->file.start.value, mapping->file.end.value);
	return open_regular_file(OWN_ROOT, path);
}

/* Takes @fd. */
static void meet_engine(struct reader *reader, struct mapping *mapping, int fd)
{
	g_autoptr(elf_file) elf = elf_file_new(fd, NULL);
	if (!elf)
		return;
	struct runtime_file *file = &reader->file;
	file->image = image_store_add(reader->process->commons->images, elf, mapping->file.path,
				      OWN_ROOT, 0);
	if (!runtime_detect(file->image, file) || !file->reader->engine || file->problem)
		return;
	mapping_place(mapping, file->image, &reader->process->space);
	reader->engine.load_offset = -mapping->bias;
	reader->engine.access = engine_access_new(engine_commons_new(), file, -mapping->bias,
						  &reader->memory.memory);
	engine_access_confine(reader->engine.access, is_code, reader);
}

/* A user who may not read the process gets no hold on its reader either: that one runs as the
 * worker does, as does the reader of a process of root's. */
static int open_memory(pid_t pid, pid_t tid, Profd__Worker__Job *account)
{
	struct ucred user;
	int memory = access_find_user(tid, &user) && user.uid ? access_open_memory(user, pid) : -1;
	if (memory < 0)
		return broker_open_of_task(tid, "mem", O_RDONLY);
	account->uid = user.uid;
	account->gid = user.gid;
	return memory;
}

static size_t answer_one(struct reader *reader, const uint64_t *question, size_t size, void *answer)
{
	reader->question_time = clock_now();
	size -= sizeof(*question);
	return *question == READER_CODE
		       ? closed_code_answer(reader->code, question + 1, size, answer)
		       : closed_access_answer(&reader->engine, question + 1, size, answer);
}

static void renew(timer_t life)
{
	timer_settime(life, 0, &(struct itimerspec){ .it_value.tv_sec = LIFE_SECONDS }, NULL);
}

static G_NORETURN void serve(struct reader *reader, timer_t life)
{
	uint64_t *question = g_malloc(READER_MESSAGE_SIZE);
	uint8_t *answer = g_malloc0(READER_MESSAGE_SIZE);
	for (ssize_t size; (size = recv(SOCKET_FD, question, READER_MESSAGE_SIZE, 0)) >=
			   (ssize_t)sizeof(*question);) {
		renew(life);
		size_t used = answer_one(reader, question, size, answer);
		/* An empty message would look like its end. One zero is no answer of any kind. */
		send(SOCKET_FD, used ? answer : &(uint8_t){ 0 }, used ?: 1, MSG_NOSIGNAL);
	}
	_exit(0);
}

void reader_job_run(const Profd__Worker__Job *job)
{
	timer_t life;
	struct sigevent end = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	if (timer_create(CLOCK_MONOTONIC, &end, &life) != 0)
		_exit(EXIT_FAILURE);
	renew(life);
	prctl(PR_SET_NAME, "profd-reader");
	reader_sandbox_limit_memory();

	pid_t pid = (pid_t)job->reader->pid, tid = procfs_live_thread(pid);
	struct process_commons commons = { .images = image_store_new(NULL) };
	struct reader reader = { .code_memory.read = read_code,
				 .process = process_new(&commons, pid, 0) };
	reader.process->memory = &reader.code_memory;
	reader.code = target_code_new(reader.process);
	Profd__Worker__Job account = *job;
	int memory = open_memory(pid, tid, &account);
	descriptor_memory_open(&reader.memory, memory);
	reader.maps = broker_open_of_task(tid, "maps", O_RDONLY);
	read_mappings(&reader);
	struct mapping *mapping = find_mapping(&reader, job->reader->engine_address);
	int file = open_engine_file(mapping, tid);
	/* After an exec the memory is empty, and what was opened since may be another program's. */
	if (memory < 0 || pread(memory, &(char){ 0 }, 1, 0) == 0 ||
	    !worker_give_up_rights(&account, NULL) || !reader_sandbox_enter())
		_exit(EXIT_FAILURE);
	if (file >= 0)
		meet_engine(&reader, mapping, file);
	serve(&reader, life);
}

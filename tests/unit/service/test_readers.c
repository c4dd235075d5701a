/* A worker's side of its readers, with threads for the broker and for readers that are honest,
 * silent or lying; and the broker's check before it opens a process's memory. */
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/service/access.h"
#include "daemon/service/worker/broker_process.h"
#include "daemon/service/worker/readers.h"
#include "stacks/runtimes/engine/closed_access.h"
#include "stacks/runtimes/engine/source.h"
#include "stacks/target/closed_memory.h"
#include "tests/unit/suite.h"

#define STACK 0x70000
#define CODE 0x100000000ull
#define DEPTH 9000
#define USER 61001
#define START_TIME (20 * MILLISECOND)

/* Each frame of this engine is as many words as its first says, and its last is the caller's ip. */
static enum engine_step step(struct engine_walk *walk, struct engine_source *source)
{
	struct cursor *cursor = &walk->cursor;
	uint64_t words, ip;
	if (!engine_read_stack(source, cursor->sp, &words))
		return ENGINE_UNREADABLE;
	walk->frames[walk->count++] = (struct engine_frame){ .identity = cursor->ip };
	if (!engine_read_stack(source, cursor->sp + 8 * (words - 1), &ip))
		return ENGINE_LOST;
	*cursor = (struct cursor){ ip, cursor->sp + 8 * words, .is_caller = true };
	return ENGINE_STEPPED;
}

static enum layout_search find_layout(const struct engine_target *target,
				      struct engine_instance *instance, const char **problem)
{
	return LAYOUT_FOUND;
}

static const struct engine_reader engine_reader = { .find_layout = find_layout, .step = step };
static const struct managed_reader reader = { RUNTIME_V8, "Toy", .engine = &engine_reader };
static struct runtime_file file = { .reader = &reader };

static enum { HONEST, SILENT, LYING, SLOW_TO_START } manner;
static uint32_t account, starts;

static void *be_reader(void *data)
{
	int socket = GPOINTER_TO_INT(data);
	struct engine_commons *commons = engine_commons_new();
	struct served_engine engine = { .access = engine_access_new(commons, &file, 0, NULL) };
	g_autofree uint64_t *question = g_malloc(READER_MESSAGE_SIZE);
	g_autofree uint8_t *answer = g_malloc0(READER_MESSAGE_SIZE);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (ssize_t size; (size = recv(socket, question, READER_MESSAGE_SIZE, 0)) > 0;) {
		size_t used = closed_access_answer(&engine, question + 1, size - 8, answer) ?: 1;
		for (int i = 0; manner == LYING && i < 4; i++)
			answer[g_rand_int_range(random, 0, 32)] = g_rand_int_range(random, 0, 6);
		if (manner == LYING && g_rand_boolean(random))
			used = 32 + sizeof(struct stepped_frame) * g_rand_int_range(random, 0, 40);
		if (manner != SILENT)
			send(socket, answer, used, MSG_NOSIGNAL);
	}
	engine_access_free(engine.access);
	engine_commons_free(commons);
	close(socket);
	return NULL;
}

static int start_reader(const void *data, const struct broker_request *request, int root)
{
	if (request->kind == BROKER_ACCOUNT) {
		errno = (int)account;
		return -1;
	}
	starts++;
	if (manner == SLOW_TO_START) {
		g_usleep(START_TIME / MICROSECOND);
		return -1;
	}
	int pair[2];
	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
	g_thread_unref(g_thread_new("reader", be_reader, GINT_TO_POINTER(pair[1])));
	return pair[0];
}

static void *be_broker(void *socket)
{
	while (broker_answer(GPOINTER_TO_INT(socket), start_reader, NULL))
		continue;
	return NULL;
}

static struct closed_access *accesses[3];
static uint64_t words[DEPTH * 20];
static struct stepped_frame frames[DEPTH + 1];

static void start_worker(void)
{
	int pair[2];
	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
	broker_connect(pair[0], true);
	g_thread_unref(g_thread_new("broker", be_broker, GINT_TO_POINTER(pair[1])));
	union closed_messages *messages = closed_messages_new();
	for (size_t i = 0; i < G_N_ELEMENTS(accesses); i++)
		accesses[i] = closed_access_new(messages, process_new(NULL, getpid(), clock_now()),
						&file, 0);
}

static enum engine_step run_over(uint64_t frame_words, struct engine_run *run)
{
	for (uint64_t i = 0; i < DEPTH; i++) {
		words[i * frame_words] = frame_words;
		words[(i + 1) * frame_words - 1] = i + 1 < DEPTH ? CODE + 2 + i : 1;
	}
	struct copied_memory stack = { .ranges = { { STACK, DEPTH * frame_words * 8,
						     (uint8_t *)words } } };
	run->code.ranges[0] = (struct engine_range){ .start = CODE, .size = 2 * DEPTH };
	run->cursor = (struct cursor){ .ip = CODE + 1, .sp = STACK };
	return closed_access_run(accesses[0], run, copied_memory_open(&stack), frames);
}

/* Small frames fill an answer, and large ones a question. */
START_TEST(a_run_of_several_messages_has_each_frame_once)
{
	start_worker();
	struct engine_run run = { .room = DEPTH + 1 };
	ck_assert_int_eq(run_over(_i, &run), ENGINE_STEPPED);
	ck_assert_uint_eq(run.count, DEPTH);
	uint32_t right = 0;
	for (uint32_t i = 0; i < DEPTH; i++)
		right += frames[i].raw.identity == CODE + 1 + i;
	ck_assert_uint_eq(right, DEPTH);
	run = (struct engine_run){ .room = 4096 };
	ck_assert_int_eq(run_over(_i, &run), ENGINE_GOES_ON);
	ck_assert_uint_eq(run.count, 4096);
}

START_TEST(a_lying_reader_stays_within_the_room)
{
	manner = LYING;
	start_worker();
	for (int i = 0; i < 500; i++) {
		struct engine_run run = { .room = 20 };
		frames[run.room].sp = 77;
		ck_assert_uint_le(run_over(2, &run), ENGINE_UNREADABLE);
		ck_assert(run.count <= run.room && frames[run.room].sp == 77);
	}
}

static bool gets_answer(struct closed_access *access)
{
	const char *problem;
	return closed_access_find_layout(access, &(struct engine_instance){ 0 }, &problem) ==
	       LAYOUT_FOUND;
}

START_TEST(silent_readers_of_one_account_share_one_wait)
{
	closed_memory_share_time(SECOND);
	manner = SILENT;
	start_worker();
	ck_assert(!gets_answer(accesses[0]));
	uint64_t start = clock_now();
	for (int i = 0; i < 100; i++)
		ck_assert(!gets_answer(accesses[i % 2]));
	ck_assert_uint_lt(clock_now() - start, SECOND);
	manner = HONEST;
	account = 1;
	ck_assert(gets_answer(accesses[2]));
}

START_TEST(starting_readers_takes_only_an_accounts_share)
{
	/* Volatile, so that LeakSanitizer finds them. */
	static struct process *volatile processes[50];
	const uint64_t credit = 3 * START_TIME, start = clock_now();
	closed_memory_share_time(credit);
	manner = SLOW_TO_START;
	start_worker();
	for (int i = 0; i < (int)G_N_ELEMENTS(processes); i++)
		ck_assert_int_eq(
			closed_memory_ask(processes[i] = process_new(NULL, getpid(), clock_now()),
					  READER_CODE, "", 1, (struct memory_range){ 0 }, NULL, 0),
			-1);
	ck_assert_uint_gt(starts, 0);
	ck_assert_uint_le((starts - 1) * START_TIME, credit + (clock_now() - start) / 4);
}

static bool is_in_first_frames(void *data, uint64_t address)
{
	return address <= CODE + 4;
}

START_TEST(a_confined_engine_takes_no_step_from_data)
{
	struct engine_commons *commons = engine_commons_new();
	struct engine_access *access = engine_access_new(commons, &file, 0, NULL);
	engine_access_confine(access, is_in_first_frames, NULL);
	const uint64_t chain[] = { 2, CODE + 2, 2, CODE + 100, 2, CODE + 3 };
	struct copied_memory stack = { .ranges = { { STACK, sizeof(chain), (uint8_t *)chain } } };
	struct engine_run run = { .code.ranges = { { .start = CODE, .size = 200 } },
				  .room = 10,
				  .cursor = { .ip = CODE + 1, .sp = STACK } };
	for (int left = 2; left >= 0; left -= 2) {
		ck_assert_int_eq(
			engine_access_run(access, &run, copied_memory_open(&stack), frames),
			ENGINE_FOREIGN);
		ck_assert_int_eq(run.count, left);
		ck_assert_uint_eq(run.cursor.ip, CODE + 100);
	}
	engine_access_free(access);
	engine_commons_free(commons);
}

/* Adds a stopped child that has @bytes more than we do. */
static void add_reader(struct readers *readers, uid_t owner, size_t bytes)
{
	pid_t child = fork();
	if (!child) {
		if (mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED)
			raise(SIGSTOP);
		_exit(0);
	}
	waitpid(child, NULL, WUNTRACED);
	readers->lives[readers->count] =
		(struct pollfd){ (int)syscall(SYS_pidfd_open, child, 0), POLLIN, 0 };
	readers->pids[readers->count] = child;
	readers->accounts[readers->count++] = owner;
}

START_TEST(an_account_with_too_much_memory_loses_its_largest_reader)
{
	struct readers readers = { 0 };
	add_reader(&readers, USER, 8 << 20);
	add_reader(&readers, USER, 12 << 20);
	add_reader(&readers, USER + 1, 16 << 20);
	uint64_t total = 0;
	for (int i = 0; i < 3; i++)
		total += (uint64_t)procfs_status_number(readers.pids[i], "RssAnon", 10) << 10;
	/* The first account has over half of the total, but the other has little enough once that
	 * reader is gone. */
	readers_limit_memory(&readers, total * 3 / 2);
	for (int i = 0; i < 3; i++) {
		int status;
		kill(readers.pids[i], SIGCONT);
		waitpid(readers.pids[i], &status, 0);
		ck_assert_int_eq(WIFSIGNALED(status), i == 1);
	}
}

static bool opens(uid_t uid, pid_t pid)
{
	int memory = access_open_memory((struct ucred){ 0, uid, uid }, pid);
	return memory >= 0 && write(memory, "", 1) < 0 && errno == EBADF && close(memory) == 0;
}

START_TEST(memory_is_opened_only_for_a_user_who_could_trace_it)
{
	enum { PLAIN, UNDUMPABLE, SETUID };
	pid_t child = fork();
	if (!child) {
		if (setresgid(USER, USER, USER) == 0 &&
		    setresuid(USER, USER, _i == SETUID ? 0 : USER) == 0 &&
		    prctl(PR_SET_DUMPABLE, _i != UNDUMPABLE) == 0)
			raise(SIGSTOP);
		_exit(0);
	}
	int status;
	waitpid(child, &status, WUNTRACED);
	ck_assert(WIFSTOPPED(status));
	bool for_user = opens(USER, child), for_other = opens(USER + 1, child);
	kill(child, SIGKILL);
	ck_assert(for_user == (_i == PLAIN) && !for_other);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_run_of_several_messages_has_each_frame_once, 2, 21);
	tcase_add_test(tests, a_lying_reader_stays_within_the_room);
	tcase_add_test(tests, silent_readers_of_one_account_share_one_wait);
	tcase_add_test(tests, starting_readers_takes_only_an_accounts_share);
	tcase_add_test(tests, a_confined_engine_takes_no_step_from_data);
	tcase_add_test(tests, an_account_with_too_much_memory_loses_its_largest_reader);
	if (geteuid() == 0)
		tcase_add_loop_test(tests, memory_is_opened_only_for_a_user_who_could_trace_it, 0,
				    3);
}

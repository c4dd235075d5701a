/* Threads that are stuck on locks in known ways. Each case is named by an argument. A line of input
 * then crashes it. */
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

pthread_mutex_t normal, recursive, checking, adaptive, robust, inheriting, own, abandoned, relocked;
pthread_mutex_t timed, refused_first, refused_second, joined;
pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER, being_read = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t signalled = PTHREAD_COND_INITIALIZER, never = PTHREAD_COND_INITIALIZER;
struct {
	long before;
	mtx_t lock;
} standard;
/* To the byte, what a contended mutex looks like. */
pthread_mutex_t forged;

static sem_t holds;
static pthread_barrier_t all_hold;

static void set_up(pthread_mutex_t *mutex, int type, int robustness, int protocol)
{
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_settype(&attributes, type);
	pthread_mutexattr_setrobust(&attributes, robustness);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	pthread_mutex_init(mutex, &attributes);
}

static pthread_t start(const char *name, void *(*run)(void *), void *data)
{
	pthread_t thread;
	pthread_create(&thread, NULL, run, data);
	pthread_setname_np(thread, name);
	return thread;
}

static void *lock(void *mutex)
{
	pthread_mutex_lock(mutex);
	return NULL;
}

static void *lock_twice(void *mutex)
{
	lock(mutex);
	return lock(mutex);
}

/* Takes the first of two mutexes, and the second once all threads of its ring have their first. */
static void *lock_pair(void *data)
{
	pthread_mutex_t **pair = data;
	lock(pair[0]);
	if (pair[0] == &recursive)
		lock(pair[0]);
	pthread_barrier_wait(&all_hold);
	return lock(pair[1]);
}

static void ring(void)
{
	static pthread_mutex_t *mutexes[] = { &normal, &recursive,  &checking, &adaptive,
					      &robust, &inheriting, &normal };
	static const char *const names[] = { "normal",	 "recursive", "checking",
					     "adaptive", "robust",    "inheriting" };
	set_up(&recursive, PTHREAD_MUTEX_RECURSIVE, 0, 0);
	set_up(&checking, PTHREAD_MUTEX_ERRORCHECK, 0, 0);
	set_up(&adaptive, PTHREAD_MUTEX_ADAPTIVE_NP, 0, 0);
	set_up(&robust, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, 0);
	set_up(&inheriting, PTHREAD_MUTEX_NORMAL, 0, PTHREAD_PRIO_INHERIT);
	pthread_barrier_init(&all_hold, NULL, 7);
	for (int i = 0; i < 6; i++)
		start(names[i], lock_pair, &mutexes[i]);
	pthread_barrier_wait(&all_hold);
	start("bystander", lock, &normal);
}

static void refusal(void)
{
	static pthread_mutex_t *mutexes[] = { &refused_first, &refused_second, &refused_first };
	set_up(&refused_first, PTHREAD_MUTEX_NORMAL, 0, PTHREAD_PRIO_INHERIT);
	set_up(&refused_second, PTHREAD_MUTEX_NORMAL, 0, PTHREAD_PRIO_INHERIT);
	pthread_barrier_init(&all_hold, NULL, 2);
	start("first", lock_pair, &mutexes[0]);
	start("second", lock_pair, &mutexes[1]);
}

static void *lock_and_join(void *unused)
{
	lock(&joined);
	pthread_join(start("joined", lock, &joined), NULL);
	return NULL;
}

static void others(void)
{
	start("itself", lock_twice, &own);
	pthread_join(start("exited", lock, &abandoned), NULL);
	start("heir", lock, &abandoned);
	start("joiner", lock_and_join, NULL);
}

static void *lock_with_timeout(void *mutex)
{
	pthread_mutex_timedlock(mutex, &(struct timespec){ .tv_sec = time(NULL) + 86400 });
	return NULL;
}

static void *lock_standard(void *unused)
{
	mtx_lock(&standard.lock);
	return NULL;
}

static void *read_lock(void *rwlock)
{
	pthread_rwlock_rdlock(rwlock);
	return NULL;
}

static void *write_lock(void *rwlock)
{
	pthread_rwlock_wrlock(rwlock);
	return NULL;
}

static void *await(void *condition)
{
	lock(&relocked);
	sem_post(&holds);
	pthread_cond_wait(condition, &relocked);
	return NULL;
}

static void *await_semaphore(void *unused)
{
	sem_t on_stack;
	sem_init(&on_stack, 0, 0);
	sem_wait(&on_stack);
	return NULL;
}

static void *print(void *unused)
{
	fputc('\n', stderr);
	return NULL;
}

static void *await_forged(void *unused)
{
	syscall(SYS_futex, &forged, FUTEX_WAIT_PRIVATE, 2, NULL);
	return NULL;
}

/* The main thread holds all of these, and waits for input. */
static void contention(void)
{
	start("idle", await, &never);
	sem_wait(&holds);
	start("signalled", await, &signalled);
	sem_wait(&holds);
	lock(&relocked);
	pthread_cond_signal(&signalled);
	lock(&timed);
	start("timed", lock_with_timeout, &timed);
	mtx_init(&standard.lock, mtx_plain);
	lock_standard(NULL);
	start("standard", lock_standard, NULL);
	pthread_mutex_t *on_heap = calloc(1, sizeof(pthread_mutex_t));
	lock(on_heap);
	start("heap", lock, on_heap);
	write_lock(&written);
	start("reader", read_lock, &written);
	start("writer", write_lock, &written);
	read_lock(&being_read);
	start("behind readers", write_lock, &being_read);
	start("semaphore", await_semaphore, NULL);
	flockfile(stderr);
	start("stdio", print, NULL);
	forged.__data.__lock = 2;
	forged.__data.__owner = gettid();
	forged.__data.__nusers = 1;
	start("forged", await_forged, NULL);
}

/* A child waits for a shared mutex that its parent holds, and for its copy of a private one. */
static void forked(void)
{
	pthread_mutex_t *shared = mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(shared, &attributes);
	lock(shared);
	lock(&normal);
	if (fork())
		pause();
	start("shared", lock, shared);
	start("copied", lock, &normal);
}

/* The child's first thread waits for a thread that waits for a mutex from before the fork. */
static void forked_join(void)
{
	lock(&normal);
	if (fork())
		pause();
	pthread_t waiter = start("copied", lock, &normal);
	puts("ready");
	fflush(stdout);
	pthread_join(waiter, NULL);
}

/* It waits itself, as does another, for a mutex whose owner the fork has left behind. */
static void forked_lock(void)
{
	pthread_join(start("exited", lock, &normal), NULL);
	if (fork())
		pause();
	start("copied", lock, &normal);
	puts("ready");
	fflush(stdout);
	lock(&normal);
}

static void *take_turns(void *data)
{
	for (pthread_mutex_t **pair = data;;) {
		lock(pair[0]);
		usleep(20);
		pthread_mutex_unlock(pair[0]);
		lock(pair[1]);
		usleep(20);
		pthread_mutex_unlock(pair[1]);
	}
	return NULL;
}

/* Readings from different moments look like a cycle, though none ever holds both. */
static void churn(void)
{
	static pthread_mutex_t *mutexes[] = { &normal, &own, &normal };
	for (int i = 0; i < 8; i++)
		start("turns", take_turns, &mutexes[i % 2]);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = { { "ring", ring },
		      { "refusal", refusal },
		      { "others", others },
		      { "churn", churn },
		      { "forked", forked },
		      { "contention", contention },
		      { "forked_join", forked_join },
		      { "forked_lock", forked_lock } };
	sem_init(&holds, 0, 0);
	for (int i = 1; i < argc; i++)
		for (size_t k = 0; k < sizeof(cases) / sizeof(*cases); k++)
			if (strcmp(argv[i], cases[k].name) == 0)
				cases[k].run();
	puts("ready");
	fflush(stdout);
	getchar();
	abort();
}

/* The layouts are those of every 64-bit glibc since 2.25: bits/struct_mutex.h and struct_rwlock.h.
 * Static initializers are compiled into programs, which keeps them from changing. */
#include "daemon/snapshot/glibc_locks.h"

#include <linux/futex.h>

#include "stacks/arch/stopped_thread.h"
#include "stacks/target/image/image.h"

#define HIGHEST_TID (1u << 22)
#define CONTENDED 2
/* glibc's own frames between the program's call and the kernel. */
#define MOST_LIBRARY_FRAMES 4
#define MOST_LIBRARY_BYTES 512

enum mutex_flag {
	MUTEX_TYPE = 3,
	MUTEX_RECURSIVE = 1,
	MUTEX_ROBUST = 16,
	MUTEX_INHERITS = 32,
	MUTEX_PROTECTS = 64,
	MUTEX_SHARED = 128,
	MUTEX_ELISION = 256 | 512,
};

/* With MUTEX_PROTECTS, the lock's word has a priority in these bits. */
#define CEILING_BITS 0xfff80000u
/* Stands for the owner of a robust mutex that has been taken over from a dead one. */
#define OWNER_IS_INCONSISTENT INT32_MAX

struct mutex {
	uint32_t word, count, owner, users, flags, spins;
	uint64_t list[2];
};

/* Each of these has two bits that are set while a writer holds it and others wait. */
#define RWLOCK_WRITTEN 3

struct rwlock {
	uint32_t readers, writers, phase_futex, writers_futex, padding[2], writer, is_shared;
};

struct futex_call {
	uint64_t address;
	uint32_t command, expected;
	bool is_timed, is_shared;
};

static bool is_tid(uint32_t number)
{
	return number && number <= HIGHEST_TID;
}

/* malloc's and stdio's locks make the same call, and have other things behind their word. */
static uint32_t plain_owner(const struct mutex *mutex, const struct futex_call *call)
{
	uint32_t ceiling = mutex->flags & MUTEX_PROTECTS ? CEILING_BITS : 0;
	uint32_t word = mutex->word & ~ceiling;
	bool counts = ceiling || (mutex->flags & MUTEX_TYPE) == MUTEX_RECURSIVE;
	bool fits = (call->expected & ~ceiling) == CONTENDED && word && word <= CONTENDED &&
		    counts == (mutex->count > 0) && !mutex->list[0] && !mutex->list[1] &&
		    call->is_shared == !!(mutex->flags & MUTEX_SHARED);
	return fits ? mutex->owner : 0;
}

static uint32_t robust_owner(const struct mutex *mutex, const struct futex_call *call)
{
	uint32_t owner = mutex->word & FUTEX_TID_MASK;
	bool fits = call->is_shared && call->expected & FUTEX_WAITERS && mutex->list[0] &&
		    (mutex->owner == owner || mutex->owner == OWNER_IS_INCONSISTENT);
	return fits ? owner : 0;
}

static uint32_t mutex_owner(struct target_memory *memory, const struct futex_call *call)
{
	const uint32_t known =
		MUTEX_TYPE | MUTEX_ROBUST | MUTEX_PROTECTS | MUTEX_SHARED | MUTEX_ELISION;
	struct mutex mutex;
	/* Only a timed wait for a mutex uses the call that conditions and semaphores do. */
	if (call->address % _Alignof(struct mutex) ||
	    (call->command == FUTEX_WAIT_BITSET && !call->is_timed) ||
	    !target_memory_read(memory, call->address, &mutex, sizeof(mutex)) ||
	    mutex.flags & ~known || !is_tid(mutex.users))
		return 0;
	return mutex.flags & MUTEX_ROBUST ? robust_owner(&mutex, call) : plain_owner(&mutex, call);
}

/* Readers and writers each have a futex. The lock is aligned, which tells whose this one is. */
static uint64_t rwlock_start(const struct futex_call *call)
{
	return (call->address & -(uint64_t)sizeof(uint64_t)) - offsetof(struct rwlock, phase_futex);
}

static uint32_t rwlock_writer(struct target_memory *memory, const struct futex_call *call)
{
	struct rwlock lock;
	bool fits = call->expected == RWLOCK_WRITTEN &&
		    target_memory_read(memory, rwlock_start(call), &lock, sizeof(lock)) &&
		    (lock.readers & RWLOCK_WRITTEN) == RWLOCK_WRITTEN && lock.phase_futex & 1 &&
		    lock.writers_futex & 1 && !lock.padding[0] && !lock.padding[1] &&
		    lock.is_shared == call->is_shared;
	return fits ? lock.writer : 0;
}

pid_t glibc_thread_id(struct target_memory *memory, uint64_t thread_pointer)
{
	uint64_t self;
	uint32_t id;
	bool fits = target_memory_word(memory, thread_pointer, &self) && self == thread_pointer &&
		    target_memory_read(memory, thread_pointer + glibc_thread_id_offset, &id,
				       sizeof(id));
	return fits && is_tid(id) ? (pid_t)id : 0;
}

/* The kernel clears a thread's id in its record when it exits, and wakes whoever waits there. */
static uint32_t joined_thread(struct target_memory *memory, const struct futex_call *call)
{
	bool fits = call->is_shared && is_tid(call->expected) &&
		    glibc_thread_id(memory, call->address - glibc_thread_id_offset) ==
			    (pid_t)call->expected;
	return fits ? call->expected : 0;
}

static struct glibc_lock lock_of(enum lock_kind kind, uint64_t address, uint32_t owner)
{
	return (struct glibc_lock){ .kind = is_tid(owner) ? kind : LOCK_NONE,
				    .address = address,
				    .owner = (pid_t)owner };
}

static struct glibc_lock read_lock(struct target_memory *memory, const struct futex_call *call,
				   uint64_t sp)
{
	if (call->command == FUTEX_LOCK_PI || call->command == FUTEX_LOCK_PI2) {
		uint32_t word = 0;
		target_memory_read(memory, call->address, &word, sizeof(word));
		struct glibc_lock lock = lock_of(LOCK_MUTEX, call->address, word & FUTEX_TID_MASK);
		lock.is_vouched_for = true;
		return lock;
	}
	if (call->command != FUTEX_WAIT && call->command != FUTEX_WAIT_BITSET)
		return (struct glibc_lock){ 0 };
	if (!call->expected && !call->is_timed && call->address - sp < MOST_LIBRARY_BYTES)
		return (struct glibc_lock){ .kind = LOCK_REFUSED, .address = call->address };
	struct glibc_lock lock = lock_of(LOCK_JOIN, 0, joined_thread(memory, call));
	if (!lock.kind)
		lock = lock_of(LOCK_MUTEX, call->address, mutex_owner(memory, call));
	return lock.kind ? lock
			 : lock_of(LOCK_RWLOCK, rwlock_start(call), rwlock_writer(memory, call));
}

struct glibc_lock glibc_lock_read(struct target_memory *memory, const struct registers *registers)
{
	const uint64_t *values = registers->values;
	uint32_t operation = values[system_call_registers[1]];
	struct futex_call call = { .address = values[system_call_registers[0]],
				   .command = operation & FUTEX_CMD_MASK,
				   .expected = values[system_call_registers[2]],
				   .is_timed = values[system_call_registers[3]],
				   .is_shared = !(operation & FUTEX_PRIVATE_FLAG) };
	struct glibc_lock lock = read_lock(memory, &call, values[REGISTER_SP]);
	lock.is_timed = call.is_timed;
	lock.is_shared = call.is_shared;
	return lock;
}

static bool is_glibc(const struct image *image)
{
	static const char *const patterns[] = { "libc.so.6*", "libpthread.so.0*", "libc-2.*.so*",
						"libpthread-2.*.so*" };
	for (size_t i = 0; image && i < G_N_ELEMENTS(patterns); i++)
		if (g_pattern_match_simple(patterns[i], basename(image_facts(image)->path)))
			return true;
	return false;
}

/* What a function's name says of its wait: LOCK_NONE for any other lock; -1 for nothing. */
static int kind_by_name(const char *function)
{
	static const struct {
		const char *start;
		enum lock_kind kind;
	} names[] = {
		{ "pthread_mutex_", LOCK_MUTEX },
		{ "mtx_", LOCK_MUTEX },
		{ "pthread_rwlock_", LOCK_RWLOCK },
		{ "pthread_clockjoin", LOCK_JOIN },
		{ "pthread_timedjoin", LOCK_JOIN },
		{ "pthread_join", LOCK_JOIN },
		{ "thrd_join", LOCK_JOIN },
		{ "syscall_cancel", -1 },
		{ "syscall", LOCK_NONE },
		{ "lll_lock_wait_private", LOCK_NONE },
		{ "pthread_cond_", LOCK_NONE },
		{ "pthread_barrier_", LOCK_NONE },
		{ "pthread_once", LOCK_NONE },
		{ "new_sem_", LOCK_NONE },
		{ "sem_", LOCK_NONE },
	};
	function += strspn(function, "_");
	if (g_str_has_prefix(function, "GI_"))
		function += strlen("GI") + strspn(function + strlen("GI"), "_");
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (g_str_has_prefix(function, names[i].start))
			return names[i].kind;
	return -1;
}

/* The innermost name that says something decides. */
static int kind_by_stack(const GPtrArray *frames, const char **function)
{
	const struct named_frame *const *all = (const void *)frames->pdata;
	for (guint i = 0; i < MIN(frames->len, MOST_LIBRARY_FRAMES) &&
			  all[i]->frame.image == all[0]->frame.image;
	     i++) {
		if (!all[i]->has_real_name)
			continue;
		*function = all[i]->lines[all[i]->line_count - 1].function;
		int kind = kind_by_name(*function);
		if (kind >= 0)
			return kind;
	}
	return -1;
}

bool glibc_lock_fits_stack(const struct glibc_lock *lock, const GPtrArray *frames, uint64_t sp,
			   uint32_t library_bytes)
{
	if (lock->is_vouched_for || !frames->len)
		return lock->is_vouched_for;
	const char *function = "";
	int named = kind_by_stack(frames, &function);
	bool is_in_glibc = is_glibc(((const struct named_frame *)frames->pdata[0])->frame.image);
	if (lock->kind == LOCK_REFUSED)
		return is_in_glibc &&
		       (named == LOCK_MUTEX || (named < 0 && lock->address - sp < library_bytes));
	/* A condition takes its mutex back with no timeout, in a function that may have no name. */
	if (lock->kind == LOCK_MUTEX && !lock->is_timed && strstr(function, "pthread_cond_"))
		return true;
	/* A stripped glibc lacks the names of the functions for rarer mutexes, and for joins. */
	return named < 0 ? is_in_glibc && lock->kind != LOCK_RWLOCK : named == (int)lock->kind;
}

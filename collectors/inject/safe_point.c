/* Walks the native stack, and allows the C library's frames only at its two ends: where the thread
 * began, and in a function that is known to hold nothing. That rules out callbacks of any kind,
 * such as those of exit(), fork() and dl_iterate_phdr(). */
#include "collectors/inject/safe_point.h"

#include "collectors/inject/function_set.h"
#include "stacks/runtimes/table.h"
#include "stacks/unwind/walk.h"

#define DEEPEST_STACK 4096
/* clone() and start_thread(); or __libc_start_main() and its helper. */
#define LIBC_START_FRAMES 2

/* These hold nothing at any instruction. */
#define PLAIN_FUNCTIONS                                                                            \
	"read readv pread64 __read_chk write writev pwrite64 recv recvfrom recvmsg __recv_chk "    \
	"__recvfrom_chk send sendto sendmsg accept accept4 poll ppoll __poll_chk __ppoll_chk "     \
	"select pselect epoll_wait epoll_pwait epoll_pwait2 nanosleep clock_nanosleep sleep "      \
	"usleep thrd_sleep pause sigsuspend sigwait sigwaitinfo sigtimedwait wait waitpid waitid " \
	"wait3 wait4 msgrcv semop semtimedop mq_receive mq_timedreceive eventfd_read flock "       \
	"clock_gettime sched_yield"
/* While these sleep, they hold at most the lock of a stream, which the loader has no use for. */
#define WAITING_FUNCTIONS                                                                       \
	"syscall pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait cnd_wait "     \
	"cnd_timedwait sem_wait sem_timedwait sem_clockwait pthread_barrier_wait pthread_join " \
	"pthread_timedjoin_np pthread_clockjoin_np thrd_join pthread_mutex_lock system fgets "  \
	"__fgets_chk fgets_unlocked getc fgetc getchar getline getdelim fread __fread_chk "     \
	"fread_unlocked scanf fscanf __isoc99_scanf __isoc99_fscanf __isoc23_scanf "            \
	"__isoc23_fscanf __uflow __underflow _IO_default_uflow"
#define ALLOCATOR_FUNCTIONS                                                                    \
	"malloc calloc realloc free posix_memalign aligned_alloc memalign valloc malloc_trim " \
	"mallocx rallocx dallocx sdallocx mallctl _Znwm _ZdlPv _ZdlPvm"

struct safe_points {
	struct inject_target *target;
	struct rule_store *rules;
	/* Sets of libc's functions. */
	GHashTable *plain, *waiting, *allocating, *internal_lock;
	/* By image: the functions of its allocator, or NULL where it has none. */
	GHashTable *allocators;
	bool has_guessed;
	struct frame frames[DEEPEST_STACK];
};

static bool is_agent(const struct image *image)
{
	return strstr(image_facts(image)->path, "/libprofd-");
}

static GHashTable *allocator_of(struct safe_points *points, struct image *image)
{
	void *functions;
	if (g_hash_table_lookup_extended(points->allocators, image, NULL, &functions))
		return functions;
	functions =
		image != points->target->libc && !is_agent(image) && image_exports(image, "malloc")
			? function_set_new(image, ALLOCATOR_FUNCTIONS, BY_JUMPS_AND_CALLS)
			: NULL;
	g_hash_table_insert(points->allocators, image, functions);
	return functions;
}

static void free_allocator(void *functions)
{
	if (functions)
		g_hash_table_unref(functions);
}

struct safe_points *safe_points_new(struct inject_target *target)
{
	struct safe_points *points = g_new(struct safe_points, 1);
	points->target = target;
	points->rules = rule_store_new(runtime_unwinder_of);
	points->plain = function_set_new(target->libc, PLAIN_FUNCTIONS, BY_JUMPS);
	points->waiting = function_set_new(target->libc, WAITING_FUNCTIONS, BY_JUMPS);
	points->allocating = function_set_new(target->libc, ALLOCATOR_FUNCTIONS, BY_JUMPS);
	points->internal_lock = function_set_new(target->libc, "__lll_lock_wait_private", BY_JUMPS);
	points->allocators = g_hash_table_new_full(NULL, NULL, NULL, free_allocator);
	const struct address_space *space = &target->process->space;
	for (guint i = 0; i < space->mappings->len; i++)
		if (address_space_at(space, i)->image)
			allocator_of(points, address_space_at(space, i)->image);
	return points;
}

void safe_points_free(struct safe_points *points)
{
	rule_store_free(points->rules);
	g_hash_table_unref(points->plain);
	g_hash_table_unref(points->waiting);
	g_hash_table_unref(points->allocating);
	g_hash_table_unref(points->internal_lock);
	g_hash_table_unref(points->allocators);
	g_free(points);
}

static bool locate(void *points, struct process_address address, struct frame *frame)
{
	return process_locate(((struct safe_points *)points)->target->process, address, frame);
}

static void note_guess(void *points, const struct frame *frame)
{
	((struct safe_points *)points)->has_guessed = true;
}

/* Code that was compiled at run time has only likely rules, which prove nothing. */
static bool propose_nothing(void *points, const struct cursor *cursor, bool has_file,
			    unsigned *turn, struct proposal *proposal)
{
	return false;
}

static bool never_returns_to(void *points, uint64_t ip)
{
	return false;
}

static enum obstacle check_frame(struct safe_points *points, const struct frame *frame,
				 bool is_blocked)
{
	if (!walk_frame_has_code(frame))
		return OBSTACLE_UNKNOWN_FRAMES;
	struct rule rule = walk_frame_rule(points->rules, frame);
	struct code code = rule_table_code(rule_store_table(points->rules, frame->image));
	if (rule.kind == RULE_SIGNAL || code_returns_from_signal(&code, frame->offset + 1))
		return OBSTACLE_SIGNAL_HANDLER;
	if (frame->image == points->target->loader)
		return OBSTACLE_LOADER;
	/* Go's scheduler keeps state in its threads that C code must not meet. */
	if (walk_frame_is_runtime_code(&(struct walk){ .rules = points->rules }, frame))
		return OBSTACLE_OTHER_STACK;
	if (is_agent(frame->image) && !is_blocked)
		return OBSTACLE_ALLOCATOR;
	/* In a program, the allocator may be inlined anywhere; but such code does not sleep. */
	GHashTable *allocator = allocator_of(points, frame->image);
	if (allocator && (frame->image != points->target->program || !is_blocked ||
			  function_set_has(allocator, frame)))
		return OBSTACLE_ALLOCATOR;
	return OBSTACLE_NONE;
}

/* For the innermost @count frames, which are libc's or the vdso's. */
static enum obstacle check_libc_call(struct safe_points *points, const struct frame *frames,
				     uint32_t count, enum call_state call)
{
	const struct frame *entry = &frames[count - 1];
	if (entry->image != points->target->libc)
		return OBSTACLE_NONE;
	if (function_set_has(points->allocating, entry))
		return OBSTACLE_ALLOCATOR;
	if (function_set_has(points->internal_lock, frames))
		return OBSTACLE_LIBC;
	/* Taking one of libc's locks needs a call. This lets memcpy() and its like pass. */
	bool is_safe = function_set_has(points->plain, entry) ||
		       (call == CALL_INTERRUPTED && function_set_has(points->waiting, entry)) ||
		       (call == CALL_NONE && count == 1 && function_is_leaf(entry));
	return is_safe ? OBSTACLE_NONE : OBSTACLE_LIBC;
}

static bool is_in_vdso(const struct frame *frame)
{
	return g_str_equal(image_facts(frame->image)->path, "[vdso]");
}

static enum obstacle check_whole_stack(struct safe_points *points, uint32_t count,
				       enum call_state call)
{
	const struct frame *frames = points->frames;
	const struct image *libc = points->target->libc;
	/* A coroutine's first function has no such caller, and its stack may lie anywhere. */
	const struct frame *root = &frames[count - 1];
	uint32_t end = root->image == libc ? count : count - 1, start_frames = 0;
	while (start_frames < end && frames[end - 1 - start_frames].image == libc)
		start_frames++;
	if (start_frames < LIBC_START_FRAMES)
		return OBSTACLE_OTHER_STACK;
	if (start_frames > LIBC_START_FRAMES || start_frames == end)
		return OBSTACLE_LIBC;
	end -= start_frames;

	uint32_t inner = 0;
	while (inner < end && (frames[inner].image == libc || is_in_vdso(&frames[inner])))
		inner++;
	for (uint32_t i = inner; i < end; i++)
		if (frames[i].image == libc)
			return OBSTACLE_LIBC;
	/* Code may move to another stack, and describe the way back. */
	for (uint32_t i = 1; i < count; i++)
		if ((int32_t)(frames[i].sp - frames[i - 1].sp) < 0)
			return OBSTACLE_OTHER_STACK;
	return inner ? check_libc_call(points, frames, inner, call) : OBSTACLE_NONE;
}

enum obstacle safe_points_check(struct safe_points *points, const struct borrowed_thread *thread)
{
	static const struct running_code no_running_code = { .propose = propose_nothing,
							     .may_return_to = never_returns_to };
	struct buffered_memory buffer;
	const struct walk walk = {
		.rules = points->rules,
		.locate = locate,
		.running_code = &no_running_code,
		.locate_data = points,
		.memory = buffered_memory_open(&buffer, &points->target->memory.memory),
		.guessed = note_guess,
	};
	points->has_guessed = false;
	uint32_t count;
	enum walk_end end =
		walk_stack(&walk, &thread->registers, points->frames, DEEPEST_STACK, &count);
	for (uint32_t i = 0; i < count; i++) {
		enum obstacle obstacle = check_frame(points, &points->frames[i],
						     thread->call_state == CALL_INTERRUPTED);
		if (obstacle)
			return obstacle;
	}
	if (end != WALK_REACHED_ROOT || !count || points->has_guessed)
		return OBSTACLE_UNKNOWN_FRAMES;
	return check_whole_stack(points, count, thread->call_state);
}

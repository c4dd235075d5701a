/* The profiler object that the runtime loads, at its start or by an attach, and that object's life.
 * It loads as a notification profiler, so it leaves the role of main profiler to others. */
#include "agent/coreclr/profiler.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <time.h>

#include <profd/crash.h>

#include "agent/abi/coreclr.h"
#include "agent/coreclr/handles.h"
#include "agent/coreclr/precompiled.h"

#define MILLISECOND_NS 1000000
/* The recording that attached the library finds the agent only afterwards. */
#define FIRST_LISTENER_WAIT_MS 5000
#define WATCH_INTERVAL_MS 20
/* The runtime looks no sooner than this whether all threads have left the library. */
#define DETACH_DELAY_MS 300

/* These are all on the runtime's slow paths, so they are on whatever a recording asks for. */
#define LOWER_MASK                                                              \
	(MONITOR_CLASSES | MONITOR_MODULES | MONITOR_ASSEMBLIES | MONITOR_JIT | \
	 MONITOR_EXCEPTIONS | MONITOR_THREADS | MONITOR_SUSPENSIONS)
#define UPPER_MASK (MONITOR_DYNAMIC_METHOD_UNLOADS | MONITOR_BASIC_GC)

#define NOT_IN_DOTNET "profd does not get them from .NET."

struct com *clr;

/* A second attach meets the same copy of the library, and may keep it mapped past a detach. */
enum state { IDLE, ACTIVE, LEAVING };
static _Atomic enum state state;
static pthread_t watcher;
static _Atomic bool has_watcher;

static any_method *callbacks[CALLBACK_COUNT];
static struct com profiler = { callbacks };

static bool is_heard(void)
{
	return profd_listener_count(PROFD_ID_profiler_attached) > 0;
}

static void say_what_is_missing(bool has_allocations)
{
	if (!has_allocations)
		PROFD_RAISE(event_unavailable, PROFD_ID_gc_allocation,
			    ".NET reports allocations only to a profiler that asked at its start.\n"
			    "Start the program with `profd record -e alloc`.");
	PROFD_RAISE(event_unavailable, PROFD_ID_method_enter, NOT_IN_DOTNET);
	PROFD_RAISE(event_unavailable, PROFD_ID_monitor_contention, NOT_IN_DOTNET);
	PROFD_RAISE(event_unavailable, PROFD_ID_heap_object, NOT_IN_DOTNET);
	PROFD_RAISE(event_unavailable, PROFD_ID_coverage_count, NOT_IN_DOTNET);
}

static hresult activate(struct com *runtime, bool with_allocations)
{
	enum state was = IDLE;
	if (!atomic_compare_exchange_strong(&state, &was, ACTIVE))
		return (hresult)(was == ACTIVE ? CORECLR_ALREADY_ACTIVE : CORECLR_DETACHING);

	loader_events_install(callbacks);
	code_events_install(callbacks);
	gc_events_install(callbacks);
	thread_events_install(callbacks);
	precompiled_install(callbacks);
	uint32_t mask = LOWER_MASK |
			(with_allocations ? ALLOW_ALLOCATIONS | MONITOR_ALLOCATIONS : 0) |
			(profd_crash_is_armed() ? MONITOR_PRECOMPILED_SEARCHES : 0);
	hresult result = COM_CALL(runtime, query_interface, &(struct guid)PROFILER_INFO_9_ID, &clr);
	if (result >= 0)
		result = COM_CALL(clr, set_event_mask, mask, UPPER_MASK);
	if (result >= 0)
		say_what_is_missing(with_allocations);
	else
		state = IDLE;
	return result;
}

/* A program that inherits the environment may start after the recording has ended. */
static hresult on_initialize(struct com *self, struct com *runtime)
{
	if (!is_heard() && !profd_crash_is_armed())
		return (hresult)CORECLR_CANCEL_ACTIVATION;
	/* The runtime's handler lets a fault that it cannot handle come again, so no judge is
	 * needed. */
	profd_crash_guard_runtime(NULL);
	hresult result = activate(runtime, PROFD_ENABLED(gc_allocation) ||
						   PROFD_ENABLED(gc_allocation_sample));
	if (result >= 0) {
		PROFD_RAISE(profiler_attached);
		PROFD_RAISE(runtime_initialized);
	}
	return result;
}

static hresult on_initialize_for_attach(struct com *self, struct com *runtime, const void *data,
					uint32_t size)
{
	return activate(runtime, false);
}

static void leave(void)
{
	enum state was = ACTIVE;
	if (atomic_compare_exchange_strong(&state, &was, LEAVING))
		COM_CALL(clr, request_detach, DETACH_DELAY_MS);
}

static void nap(long milliseconds)
{
	nanosleep(&(struct timespec){ .tv_nsec = milliseconds * MILLISECOND_NS }, NULL);
}

/* The library leaves by itself, so it goes even when profd was killed. */
static void *watch_listeners(void *unused)
{
	pthread_setname_np(pthread_self(), "profd-coreclr");
	for (unsigned waited = 0; state == ACTIVE && !is_heard() && waited < FIRST_LISTENER_WAIT_MS;
	     waited++)
		nap(1);
	PROFD_RAISE(profiler_attached);
	while (state == ACTIVE && is_heard()) {
		nap(WATCH_INTERVAL_MS);
		profd_drop_dead_listeners();
	}
	leave();
	return NULL;
}

static hresult on_attach_complete(struct com *self)
{
	thread_events_catch_up();
	/* The thread inherits this mask, and so takes none of the program's signals. */
	sigset_t all, previous;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	has_watcher = pthread_create(&watcher, NULL, watch_listeners, NULL) == 0;
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (!has_watcher)
		leave();
	return RESULT_OK;
}

/* The library may be unmapped as soon as the callback that calls this returns. */
static void end_watcher(void)
{
	state = LEAVING;
	if (atomic_exchange(&has_watcher, false))
		pthread_join(watcher, NULL);
}

static hresult on_detach_succeeded(struct com *self)
{
	end_watcher();
	handles_forget_all();
	state = IDLE;
	return RESULT_OK;
}

static hresult on_shutdown(struct com *self)
{
	PROFD_RAISE(runtime_shutdown_begin);
	end_watcher();
	return RESULT_OK;
}

static hresult on_load_as_notification_only(struct com *self, int32_t *answer)
{
	*answer = true;
	return RESULT_OK;
}

/* A later interface has slots past the table's end, so it must be refused. */
static hresult on_query_interface(struct com *self, const struct guid *interface,
				  struct com **object)
{
	static const uint32_t known[] = CALLBACK_ID_STARTS;
	*object = NULL;
	for (size_t i = 0; i < sizeof(known) / sizeof(*known); i++)
		if (interface->first == known[i])
			*object = self;
	return *object ? RESULT_OK : RESULT_NO_INTERFACE;
}

/* Stands for every other method: the caller clears up the arguments, whatever they are. */
static hresult ignore(void)
{
	return RESULT_OK;
}

static hresult on_create_instance(struct com *self, struct com *outer, const struct guid *interface,
				  struct com **object)
{
	return on_query_interface(&profiler, interface, object);
}

static any_method *factory_methods[lock_server_slot + 1];
static struct com factory = { factory_methods };

__attribute__((constructor)) static void fill_tables(void)
{
	for (size_t i = 0; i <= lock_server_slot; i++)
		factory_methods[i] = (any_method *)ignore;
	COM_IMPLEMENT(factory_methods, query_interface);
	COM_IMPLEMENT(factory_methods, create_instance);

	for (size_t i = 0; i < CALLBACK_COUNT; i++)
		callbacks[i] = (any_method *)ignore;
	COM_IMPLEMENT(callbacks, query_interface);
	COM_IMPLEMENT(callbacks, load_as_notification_only);
	COM_IMPLEMENT(callbacks, initialize);
	COM_IMPLEMENT(callbacks, initialize_for_attach);
	COM_IMPLEMENT(callbacks, attach_complete);
	COM_IMPLEMENT(callbacks, detach_succeeded);
	COM_IMPLEMENT(callbacks, shutdown);
}

PROFD_API hresult DllGetClassObject(const struct guid *class, const struct guid *interface,
				    struct com **object);
hresult DllGetClassObject(const struct guid *class, const struct guid *interface,
			  struct com **object)
{
	*object = &factory;
	return RESULT_OK;
}

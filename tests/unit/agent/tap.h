/* A listener for tests, which checks numbered events as they arrive and notes all others. */
#pragma once

#include <profd/agent.h>

#include "base/clock.h"
#include "collectors/agent/listener.h"
#include "tests/unit/suite.h"

#define WRITER_LIMIT 16
#define NUMBERED_EVENTS "gc_allocation,iomap_report,failfast"

typedef struct tap {
	struct listening *listening;
	struct listener *listener;
	struct ring_handler handler;
	const struct catalogue *catalogue;

	/* Of numbered events. A gap is a number that was skipped. */
	uint64_t delivered, gaps, lost;
	uint64_t next[WRITER_LIMIT], last_time[WRITER_LIMIT];
	const char *last_cause;
	/* A line for each other event and run. */
	GString *log;
	uint64_t log_time;
} tap;

/* Raises an event that proves its own wholeness: a flat one, one with text or one with a stack. */
enum numbered_form { FLAT, WITH_TEXT, WITH_STACK, FORM_COUNT };
void raise_numbered(unsigned writer, uint64_t number, enum numbered_form form);

/* Not attached yet, so that its settings can be changed. */
struct tap *tap_new(const char *events);
gboolean tap_try_attach(struct tap *tap, pid_t pid, GError **error);
void tap_attach(struct tap *tap, pid_t pid);
void tap_detach(struct tap *tap);
size_t tap_drain(struct tap *tap);
/* Drains, and checks and clears the log. */
#define tap_expect(tap, text)                            \
	do {                                             \
		tap_drain(tap);                          \
		ck_assert_str_eq((tap)->log->str, text); \
		g_string_truncate((tap)->log, 0);        \
	} while (0)
void tap_free(struct tap *tap);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tap, tap_free)

/* Threads that raise numbered events of all forms: @count each, or until they are told to stop. */
struct writers {
	GThread *threads[WRITER_LIMIT];
	unsigned thread_count;
	uint64_t count;
	_Atomic unsigned started, finished;
	_Atomic bool stop;
};

void writers_start(struct writers *writers, unsigned threads, uint64_t count);
void writers_join(struct writers *writers);

/* A child whose agent is ready, running @body. It dies with the test. */
pid_t start_child(void (*body)(void *data), void *data);
void kill_child(pid_t pid);

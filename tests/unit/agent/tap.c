/* The tests' listener and writers. */
#include "tests/unit/agent/tap.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectors/agent/finder.h"

#define DIGITS 16

/* Check writes to a file for each assertion that holds, which millions of events cannot afford. */
#define require(condition) ((condition) ? (void)0 : ck_abort_msg("%s", #condition))

static uint64_t proof_of(uint64_t value)
{
	return value * UINT64_C(0x9e3779b97f4a7c15) + 1;
}

void raise_numbered(unsigned writer, uint64_t number, enum numbered_form form)
{
	uint64_t value = number * WRITER_LIMIT + writer;
	if (form == FLAT) {
		PROFD_RAISE(gc_allocation, value, proof_of(value), ~value);
		return;
	}
	char text[2 * DIGITS + 1] = "";
	for (unsigned i = 0; i < DIGITS; i++) {
		text[i] = "0123456789abcdef"[value >> (60 - 4 * i) & 15];
		text[DIGITS + i] = "0123456789abcdef"[proof_of(value) >> (60 - 4 * i) & 15];
	}
	if (form == WITH_TEXT)
		PROFD_RAISE(iomap_report, text, text + number % DIGITS, NULL);
	else
		PROFD_RAISE(failfast, text);
}

static uint64_t value_of(const struct event *event)
{
	if (event->type->id == EVENT_gc_allocation) {
		require(event->fields[1] == proof_of(event->fields[0]));
		require(event->fields[2] == ~event->fields[0]);
		return event->fields[0];
	}
	char text[64];
	event_text(event, 0, text, sizeof(text));
	uint64_t proof = strtoull(text + DIGITS, NULL, 16);
	text[DIGITS] = '\0';
	uint64_t value = strtoull(text, NULL, 16);
	require(proof == proof_of(value));
	if (event->type->id == EVENT_iomap_report)
		require(event->fields[1] == 2 * DIGITS - value / WRITER_LIMIT % DIGITS);
	else
		require(event->stack->size > 0);
	return value;
}

static void check_numbered(struct tap *tap, const struct event *event)
{
	uint64_t value = value_of(event);
	uint64_t writer = value % WRITER_LIMIT, number = value / WRITER_LIMIT;
	require(number >= tap->next[writer]);
	require(event->time >= tap->last_time[writer]);
	tap->gaps += number - tap->next[writer];
	tap->next[writer] = number + 1;
	tap->last_time[writer] = event->time;
	tap->delivered++;
}

static void log_field(GString *log, const struct event *event, unsigned i)
{
	enum field_kind kind = event->type->fields[i].kind;
	double real;
	memcpy(&real, &event->fields[i], sizeof(real));
	if (kind == FIELD_ARRAY) {
		for (size_t at = 0; at < event->fields[i] / 8; at++)
			g_string_append_printf(log, "%c%" PRIu64, at ? ',' : ' ',
					       ((const uint64_t *)event->data[i])[at]);
	} else if (kind > FIELD_ARRAY) {
		g_string_append_printf(log, " '%.*s'", (int)event->fields[i],
				       (const char *)event->data[i]);
	} else if (kind == FIELD_REAL) {
		g_string_append_printf(log, " %g", real);
	} else if (kind != FIELD_DURATION) {
		g_string_append_printf(log, " %" PRIu64, event->fields[i]);
	}
}

static void take_events(struct tap *tap, const struct run *run)
{
	struct event event;
	for (size_t at = 0; at < run->word_count;) {
		at = run_read(run, tap->catalogue ?: tap->listener->memory.catalogue, at, &event);
		unsigned id = event.type->id;
		if (id == EVENT_gc_allocation || id == EVENT_iomap_report || id == EVENT_failfast) {
			check_numbered(tap, &event);
			continue;
		}
		g_string_append_printf(tap->log, "%s%s", run->kind == RUN_EARLIER ? "earlier " : "",
				       event.type->name);
		for (unsigned i = 0; i < event.type->field_count; i++)
			log_field(tap->log, &event, i);
		g_string_append_c(tap->log, '\n');
		tap->log_time = event.time;
	}
}

static void log_context(GString *log, const struct abi_context *context)
{
	g_string_append(log, "context");
	for (unsigned i = 0; i < ABI_LABEL_LIMIT; i++)
		if (context->labels[i].value[0])
			g_string_append_printf(log, " %s=%s", context->labels[i].key,
					       context->labels[i].value);
	for (unsigned i = 0; i < MIN(context->depth, ABI_SPAN_LIMIT); i++)
		g_string_append_printf(log, " /%s", context->spans[i].name);
	g_string_append_c(log, '\n');
}

static void take_run(void *data, struct run *run)
{
	struct tap *tap = data;
	if (run->kind == RUN_CONTEXT)
		log_context(tap->log, (const struct abi_context *)run->words);
	else if (run->kind == RUN_DOUBT || run->kind == RUN_TRUST)
		g_string_append(tap->log, run->kind == RUN_DOUBT ? "doubt\n" : "trust\n");
	else
		take_events(tap, run);
	g_free(run);
}

static void count_loss(void *data, const char *cause, uint64_t count)
{
	struct tap *tap = data;
	tap->lost += count;
	tap->last_cause = cause;
}

struct tap *tap_new(const char *events)
{
	struct tap *tap = g_new0(struct tap, 1);
	tap->listening = listening_new(events);
	tap->handler = (struct ring_handler){ take_run, count_loss, tap };
	tap->log = g_string_new(NULL);
	return tap;
}

gboolean tap_try_attach(struct tap *tap, pid_t pid, GError **error)
{
	int fd;
	ck_assert_int_eq(finder_open(pid, &fd), AGENT_FOUND);
	tap->listener = listener_open(fd, -1, tap->listening, clock_now(), &tap->handler, error);
	return tap->listener != NULL;
}

void tap_attach(struct tap *tap, pid_t pid)
{
	g_autoptr(GError) error = NULL;
	if (!tap_try_attach(tap, pid, &error))
		ck_abort_msg("%s", error->message);
}

void tap_detach(struct tap *tap)
{
	g_clear_pointer(&tap->listener, listener_free);
}

size_t tap_drain(struct tap *tap)
{
	return ring_reader_drain(tap->listener->reader);
}

void tap_free(struct tap *tap)
{
	tap_detach(tap);
	listening_free(tap->listening);
	g_string_free(tap->log, TRUE);
	g_free(tap);
}

static void *write_events(void *data)
{
	struct writers *writers = data;
	unsigned writer = writers->started++;
	for (uint64_t i = 0; i < writers->count && !writers->stop; i++)
		raise_numbered(writer, i, i % 1009 == 7 ? WITH_STACK : i % 5 ? FLAT : WITH_TEXT);
	writers->finished++;
	return NULL;
}

void writers_start(struct writers *writers, unsigned threads, uint64_t count)
{
	*writers = (struct writers){ .thread_count = threads, .count = count };
	for (unsigned i = 0; i < threads; i++)
		writers->threads[i] = g_thread_new(NULL, write_events, writers);
}

void writers_join(struct writers *writers)
{
	for (unsigned i = 0; i < writers->thread_count; i++)
		g_thread_join(writers->threads[i]);
}

pid_t start_child(void (*body)(void *data), void *data)
{
	int ready[2];
	ck_assert_int_eq(pipe(ready), 0);
	pid_t pid = fork();
	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close(ready[0]);
		close(ready[1]);
		body(data);
		_exit(0);
	}
	close(ready[1]);
	char byte;
	ck_assert_int_eq(read(ready[0], &byte, 1), 0);
	close(ready[0]);
	return pid;
}

void kill_child(pid_t pid)
{
	int status;
	kill(pid, SIGKILL);
	ck_assert_int_eq(waitpid(pid, &status, 0), pid);
	ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "status %#x", status);
}

/* What a late listener is told, and what a child inherits. */
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectors/agent/announce_socket.h"
#include "tests/unit/agent/tap.h"

static struct tap *attach(const char *events, pid_t pid)
{
	struct tap *tap = tap_new(events);
	tap_attach(tap, pid);
	return tap;
}

START_TEST(a_late_listener_learns_what_still_exists)
{
	PROFD_RAISE(method_name, 1, "old name");
	PROFD_RAISE(method_name, 1, "kept");
	PROFD_RAISE(jit_done, 1, 100, 10);
	PROFD_RAISE(jit_done, 1, 200, 10);
	PROFD_RAISE(method_name, 2, "freed");
	PROFD_RAISE(jit_done, 2, 300, 10);
	PROFD_RAISE(class_name, 2, "another space");
	PROFD_RAISE(method_free, 2);
	PROFD_RAISE(jit_chunk_created, 1000, 100);
	PROFD_RAISE(jit_code_buffer, 1050, 10, 0, "in the chunk");
	PROFD_RAISE(jit_chunk_destroyed, 1000);
	PROFD_RAISE(thread_started, 7);
	PROFD_RAISE(thread_started, 8);
	PROFD_RAISE(thread_name, 8, "gone");
	PROFD_RAISE(thread_exited, 8);
	profd_label_set("request", "41");
	profd_label_set("user", "ada");
	profd_label_set("request", "42");
	profd_label_set("user", NULL);
	profd_span_begin("outer");
	profd_span_begin("ended");
	profd_span_end();

	for (int round = 0; round < 2; round++) {
		g_autoptr(tap) tap = attach("all", getpid());
		tap_expect(tap, "context request=42 /outer\n"
				"earlier method_name 1 'kept'\nearlier jit_done 1 100 10\n"
				"earlier jit_done 1 200 10\nearlier class_name 2 'another space'\n"
				"earlier thread_started 7\n");
		tap_expect(tap, "");
	}
}
END_TEST

START_TEST(the_state_table_reuses_its_cells_and_counts_what_it_cannot_hold)
{
	g_autoptr(tap) tap = attach("none", getpid());
	const struct abi_header *header = &tap->listener->memory.control->header;
	ring_reader_mute(tap->listener->reader);
	g_autofree char *name = g_strnfill(4000, 'n');
	for (uint64_t method = 0; method < 10000; method++) {
		PROFD_RAISE(method_name, method, name);
		PROFD_RAISE(method_free, method);
	}
	ck_assert_uint_eq(header->state_used, 4096);
	for (uint64_t method = 0; method < 5000; method++)
		PROFD_RAISE(method_name, method, name);
	ck_assert_uint_eq(header->state_dropped, 5000 - ABI_STATE_SIZE / 4096);
}
END_TEST

START_TEST(a_lost_label_brings_doubt_and_then_the_truth)
{
	g_autoptr(tap) tap = tap_new(NUMBERED_EVENTS);
	tap->listening->settings.unit_budget = 1;
	tap_attach(tap, getpid());
	profd_label_set("request", "1");
	for (uint64_t i = 0; i < 1000; i++)
		raise_numbered(0, i, FLAT);
	profd_label_set("request", "2");
	PROFD_RAISE(jit_done, 1, 100, 10);
	tap_expect(tap, "label_set 'request' '1'\ndoubt\ntrust\nearlier jit_done 1 100 10\n"
			"context request=2\n");
}
END_TEST

START_TEST(limits_of_labels_and_spans_are_counted)
{
	g_autoptr(tap) tap = attach("all", getpid());
	profd_span_end();
	profd_label_set(NULL, "no key");
	profd_label_set("0123456789012345678901234567890", NULL);
	profd_label_set("01234567890123456789012345678901", NULL);
	profd_label_set("012345678901234567890123456\xc3\xa9xyz", NULL);
	tap_expect(tap, "label_set '0123456789012345678901234567890' ''\n"
			"label_set '0123456789012345678901234567...' ''\n"
			"label_set '012345678901234567890123456...' ''\n");

	for (int i = 0; i < ABI_LABEL_LIMIT + 2; i++)
		profd_label_set((char[]){ 'a' + i, 0 }, "v");
	for (int i = 0; i < ABI_SPAN_LIMIT + 3; i++)
		profd_span_begin(i ? "inner" : "outermost");
	for (int i = 0; i < ABI_SPAN_LIMIT + 3; i++)
		profd_span_end();
	tap_drain(tap);
	ck_assert_uint_eq(tap->lost, 2 + 2 * 3);
	ck_assert(g_str_has_suffix(tap->log->str, "span_end 'outermost' 1\n"));
}
END_TEST

static void adopt(void *data, const struct ucred *sender, int fd, int slot)
{
	struct tap *tap = data;
	ck_assert_int_eq(slot, 0);
	ck_assert_ptr_null(tap->listener);
	tap->listener = listener_open(fd, slot, tap->listening, 1, &tap->handler, NULL);
	ck_assert_int_eq(tap->listener->own_pid, sender->pid);
}

/* The second round forks behind libc's back, so that no handler runs. */
START_TEST(a_child_gets_its_own_memory_and_is_heard_after_its_death)
{
	g_autoptr(tap) parent = tap_new("gc,thread");
	g_autoptr(announce_socket) announcements =
		announce_socket_open(&parent->listening->settings, NULL);
	PROFD_RAISE(method_name, 1, "inherited");
	PROFD_RAISE(thread_started, 5);
	profd_label_set("request", "42");
	tap_attach(parent, getpid());
	tap_drain(parent);
	g_string_truncate(parent->log, 0);
	PROFD_RAISE(gc_resize, 1);

	pid_t pid = _i ? (pid_t)syscall(SYS_fork) : fork();
	if (pid == 0) {
		PROFD_RAISE(gc_resize, 2);
		kill(getpid(), SIGKILL);
	}
	waitpid(pid, NULL, 0);
	PROFD_RAISE(gc_resize, 3);
	tap_expect(parent, "gc_resize 1\ngc_resize 3\n");

	g_autoptr(tap) child = tap_new("gc,thread");
	announce_socket_read(announcements, adopt, child);
	ck_assert(!listener_has_writer(child->listener));
	ck_assert(listener_has_writer(parent->listener));
	tap_expect(child, "context request=42\nearlier method_name 1 'inherited'\ngc_resize 2\n");
}
END_TEST

static void close_all_and_raise(void *data)
{
	raise(SIGSTOP);
	close_range(0, ~0U, 0);
	for (uint64_t i = 0; i < 1000; i++)
		raise_numbered(0, i, FLAT);
	raise(SIGSTOP);
}

START_TEST(a_recording_outlives_the_closing_of_all_descriptors)
{
	pid_t pid = start_child(close_all_and_raise, NULL);
	waitpid(pid, NULL, WUNTRACED);
	g_autoptr(tap) tap = attach(NUMBERED_EVENTS, pid);
	kill(pid, SIGCONT);
	waitpid(pid, NULL, WUNTRACED);
	tap_drain(tap);
	ck_assert_uint_eq(tap->delivered, 1000);
	ck_assert(listener_has_writer(tap->listener));
	kill_child(pid);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_late_listener_learns_what_still_exists);
	tcase_add_test(tests, the_state_table_reuses_its_cells_and_counts_what_it_cannot_hold);
	tcase_add_test(tests, a_lost_label_brings_doubt_and_then_the_truth);
	tcase_add_test(tests, limits_of_labels_and_spans_are_counted);
	tcase_add_loop_test(tests, a_child_gets_its_own_memory_and_is_heard_after_its_death, 0, 2);
	tcase_add_test(tests, a_recording_outlives_the_closing_of_all_descriptors);
}

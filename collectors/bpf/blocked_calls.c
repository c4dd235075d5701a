/* A stack is good if a second list, made after the reading, has its thread still in the call. */
#include "collectors/bpf/blocked_calls.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/descriptor.h"
#include "collectors/wall/still_thread.h"
#include "collectors/wall/system_calls.h"

#define READ_SIZE 32768

/* Of struct blocked_call. */
static GByteArray *list_calls(int link)
{
	GByteArray *calls = g_byte_array_new();
	auto_close int iterator = bpf_iter_create(link);
	uint8_t part[READ_SIZE];
	for (ssize_t size;
	     (size = read(iterator, part, sizeof(part))) > 0 || (size < 0 && errno == EAGAIN);)
		g_byte_array_append(calls, part, MAX(size, 0));
	return calls;
}

static struct sample read_stack(struct capture *capture, const struct blocked_call *call,
				uint64_t time)
{
	struct thread *thread =
		process_table_thread(capture->processes, (pid_t)call->pid, (pid_t)call->tid);
	struct sample sample = sample_of(thread_ref(thread), time);
	registers_from_kernel(&sample.registers, &call->registers);
	sample.registers.thread_pointer = call->thread_pointer;
	sample.system_call = system_call_name(kernel_system_call(&call->registers));
	if (!call->has_returned)
		still_thread_unwind(capture, &sample);
	return sample;
}

void blocked_calls_read(int program, struct capture *capture, uint64_t time,
			blocked_call_handler *handler, void *data)
{
	auto_close int link = bpf_link_create(program, 0, BPF_TRACE_ITER, NULL);
	g_autoptr(GByteArray) first = list_calls(link);
	const struct blocked_call *calls = (const void *)first->data;
	size_t count = first->len / sizeof(*calls);
	if (!count)
		return;
	g_autofree struct sample *samples = g_new(struct sample, count);
	for (size_t i = 0; i < count; i++)
		samples[i] = read_stack(capture, &calls[i], time);

	g_autoptr(GByteArray) second = list_calls(link);
	g_autoptr(GHashTable) still = g_hash_table_new(NULL, NULL);
	for (size_t i = 0; i < second->len / sizeof(*calls); i++) {
		const struct blocked_call *call = (const struct blocked_call *)second->data + i;
		if (!call->has_returned)
			g_hash_table_add(still, GUINT_TO_POINTER(call->tid));
	}
	for (size_t i = 0; i < count; i++) {
		if (!g_hash_table_contains(still, GUINT_TO_POINTER(calls[i].tid)))
			g_clear_pointer(&samples[i].stack, stack_unref);
		handler(data, &calls[i], &samples[i]);
		g_clear_pointer(&samples[i].stack, stack_unref);
		thread_unref(samples[i].thread);
	}
}

/* Keeps a sample beyond the call that has passed it. */
#include "collectors/sample.h"

#include "collectors/wait_object.h"

struct sample sample_hold(const struct sample *sample)
{
	g_rc_box_acquire(sample->stack);
	if (sample->labels)
		g_rc_box_acquire(sample->labels);
	if (sample->wait_object)
		g_rc_box_acquire(sample->wait_object);
	return *sample;
}

void sample_release(void *data)
{
	struct sample *sample = data;
	g_clear_pointer(&sample->stack, stack_unref);
	g_clear_pointer(&sample->labels, g_rc_box_release);
	g_clear_pointer(&sample->wait_object, wait_object_unref);
}

/* Reads any text as the list behind -e. Each event's name must parse to that event again. */
#include <stdlib.h>

#include "collectors/events/kernel_event.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *list = g_strndup((const char *)data, size);
	g_autofree char *others = NULL;
	g_autoptr(GError) error = NULL;
	g_autoptr(kernel_events) events = kernel_events_parse(list ?: "", &others, &error);
	if (!events && !strchr(error->message, '\n'))
		abort();
	for (unsigned i = 0; events && i < events->count; i++) {
		const struct kernel_event *event = &events->each[i];
		g_autofree char *rest = NULL;
		g_autoptr(kernel_events) again = kernel_events_parse(event->name, &rest, NULL);
		if (!again || rest || again->count != 1 || again->each->kind != event->kind ||
		    again->each->config != event->config ||
		    g_strcmp0(again->each->what, event->what))
			abort();
		if (event->kind == KERNEL_EVENT_TRACEPOINT && strpbrk(event->name, "./"))
			abort();
	}
	return 0;
}

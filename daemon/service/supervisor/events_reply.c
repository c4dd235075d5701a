/* Lists the kernel's events that the asker may record. */
#include "daemon/service/supervisor/service_state.h"

#include "collectors/events/counters.h"
#include "collectors/events/event_list.h"
#include "collectors/events/tracepoints.h"
#include "daemon/control/user_events.h"

/* It tries none of them, which would keep the supervisor waiting for the kernel. */
static void list_for_users(GArray *list)
{
	g_autoptr(GPtrArray) counters = counter_names(false);
	for (guint i = 0; i < counters->len; i++) {
		struct kernel_event event = { .name = counters->pdata[i] };
		if (counter_find(event.name, &event) && user_events_check(&event, NULL))
			event_list_add(list, event.name, "software", "");
	}
	event_list_system_calls(list, NULL);
	g_autoptr(GPtrArray) tracepoints = tracepoints_list(NULL);
	for (guint i = 0; tracepoints && i < tracepoints->len; i++)
		if (user_events_have_tracepoint(tracepoints->pdata[i]))
			event_list_add(list, tracepoints->pdata[i], "tracepoint", "");
}

void service_list_events(struct connection *connection)
{
	g_autoptr(GArray) list = event_list_new();
	bool is_served = connection->peer->standing == PEER_USER;
	if (is_served)
		list_for_users(list);
	g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(g_free);
	for (guint i = 0; i < list->len; i++) {
		Profd__V1__ListedEvent event = PROFD__V1__LISTED_EVENT__INIT;
		event.name = g_array_index(list, struct listed_event, i).name;
		event.kind = (char *)g_array_index(list, struct listed_event, i).kind;
		g_ptr_array_add(events, g_memdup2(&event, sizeof(event)));
	}
	Profd__V1__Reply reply = PROFD__V1__REPLY__INIT;
	reply.n_events = events->len;
	reply.events = (Profd__V1__ListedEvent **)events->pdata;
	reply.plants_probes = is_served && event_check_probes(NULL);
	connection_reply(connection, &reply);
}

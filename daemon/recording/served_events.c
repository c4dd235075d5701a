/* Asks the service for its list once, and merges that with what the user can open by themselves. */
#include "daemon/recording/served_events.h"

#include "daemon/control/client.h"
#include "daemon/recording/remote_recording.h"

struct served_events served_events_ask(void)
{
	struct served_events served = { 0 };
	Profd__V1__ListEvents ask = PROFD__V1__LIST_EVENTS__INIT;
	if (remote_is_wanted(NULL))
		served.reply =
			client_ask_once(client_socket_path(NULL),
					REQUEST(LIST_EVENTS, list_events, &ask), &served.refusal);
	if (g_error_matches(served.refusal, G_FILE_ERROR, G_FILE_ERROR_NOENT))
		g_clear_error(&served.refusal);
	return served;
}

void served_events_clear(struct served_events *served)
{
	g_clear_pointer(&served->reply, message_free);
	g_clear_error(&served->refusal);
}

void replace_sudo_cure(GError *error, const char *cure)
{
	GString *message = g_string_new(error->message);
	g_string_replace(message, SUDO_CURE, cure, 0);
	g_free(error->message);
	error->message = g_string_free(message, FALSE);
}

static gboolean fail(const struct served_events *served, bool may_be_served, GError *lack,
		     GError **error)
{
	if (served->reply || !may_be_served) {
		replace_sudo_cure(lack, "Run with sudo.");
	} else if (served->refusal) {
		g_autofree char *cure = g_strconcat(
			"Run with sudo; or mend this: ", served->refusal->message, NULL);
		replace_sudo_cure(lack, cure);
	}
	g_propagate_error(error, lack);
	return FALSE;
}

static bool is_listed(const GArray *list, guint first, guint end, const char *name)
{
	for (guint i = first; i < end; i++)
		if (g_str_equal(g_array_index(list, struct listed_event, i).name, name))
			return true;
	return false;
}

gboolean served_events_list(const struct served_events *served, const char *kind,
			    gboolean (*list_own)(GArray *list, GError **error), GArray *list,
			    GError **error)
{
	g_autoptr(GError) lack = NULL;
	guint first = list->len;
	list_own(list, &lack);
	guint end = list->len;
	for (size_t i = 0; served->reply && i < served->reply->n_events; i++) {
		const Profd__V1__ListedEvent *event = served->reply->events[i];
		if (g_str_equal(event->kind, kind) && !is_listed(list, first, end, event->name))
			event_list_add(list, event->name, kind, SERVED);
	}
	return list->len > first || !lack ||
	       fail(served, list_own != event_list_hardware, g_steal_pointer(&lack), error);
}

gboolean served_events_check_probes(const struct served_events *served, bool *needs_service,
				    GError **error)
{
	g_autoptr(GError) lack = NULL;
	*needs_service = !event_check_probes(&lack);
	return !lack || (served->reply && served->reply->plants_probes) ||
	       fail(served, true, g_steal_pointer(&lack), error);
}

/* Chooses between the service and this process, and passes each call on to that kind. */
#include "daemon/recording/recording.h"

#include "collectors/bpf/bpf_collector.h"
#include "daemon/control/user_events.h"
#include "daemon/recording/remote_recording.h"
#include "daemon/recording/served_events.h"

static bool suits_service(const struct recording_options *options)
{
	return !options->opened && !options->stays_local &&
	       (!options->collector || options->collector == &bpf_collector_type);
}

/* The service parses no file for a probe, so that is done here, with the user's own rights. */
static gboolean resolve_probes(const struct recording_options *options, GError **error)
{
	struct probe_target target = { &options->sampling.scope, options->command,
				       options->environment, options->naming.symbol_folders };
	struct kernel_events *events = options->kernel_events;
	for (unsigned i = 0; events && i < events->count; i++)
		if (kernel_event_is_probe(&events->each[i]) &&
		    !kernel_event_resolve(&events->each[i], &target, error))
			return FALSE;
	return TRUE;
}

/* Leaves the service as the cure in @error only where it would be one. @refusal is its answer, or
 * NULL where it gave none. */
static void correct_cure(const struct recording_options *options, const GError *refusal,
			 GError **error)
{
	if (!error || !strstr((*error)->message, SUDO_CURE))
		return;
	bool would_serve = suits_service(options);
	const struct kernel_events *events = options->kernel_events;
	for (unsigned i = 0; events && i < events->count; i++)
		would_serve &= user_events_check(&events->each[i], NULL);
	if (refusal) {
		g_clear_error(error);
		g_propagate_error(error, g_error_copy(refusal));
	} else if (!would_serve) {
		replace_sudo_cure(*error, "Run with sudo.");
	}
}

static struct recording *open_locally(const struct recording_options *options,
				      const GError *refusal, struct stream_writer *stream,
				      GError **error)
{
	struct recording *recording = local_recording_open(options, stream, error);
	if (!recording)
		correct_cure(options, refusal, error);
	return recording;
}

struct recording *recording_open(const struct recording_options *options,
				 struct stream_writer *stream, GError **error)
{
	if (!suits_service(options) || !remote_is_wanted(options->socket))
		return open_locally(options, NULL, stream, error);
	if (!resolve_probes(options, error))
		return NULL;
	g_autoptr(GError) failure = NULL;
	struct recording *remote = remote_recording_open(options, stream, &failure);
	if (remote)
		return remote;
	g_autofree char *refusal = NULL;
	if (remote_failure_is_final(options->socket, failure, &refusal)) {
		g_propagate_error(error, g_steal_pointer(&failure));
		return NULL;
	}
	struct recording *recording =
		open_locally(options, refusal ? failure : NULL, stream, error);
	if (recording && refusal) {
		g_autofree char *others = recording->passed_over;
		recording->passed_over = g_strjoin("; ", refusal, others, NULL);
	}
	return recording;
}

void recording_free(struct recording *recording)
{
	g_free(recording->passed_over);
	recording->type->free(recording);
}

char *recording_describe(const struct recording *recording)
{
	g_autofree char *text = recording->type->describe(recording);
	return recording->passed_over ? g_strdup_printf("%s (not %s)", text, recording->passed_over)
				      : g_steal_pointer(&text);
}

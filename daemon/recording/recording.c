/* Chooses between the service and this process, and passes each call on to that kind. */
#include "daemon/recording/recording.h"

#include "collectors/bpf/bpf_collector.h"
#include "daemon/recording/remote_recording.h"

static bool suits_service(const struct recording_options *options)
{
	return !options->opened && !options->stays_local &&
	       (!options->collector || options->collector == &bpf_collector_type);
}

struct recording *recording_open(const struct recording_options *options,
				 struct stream_writer *stream, GError **error)
{
	if (!suits_service(options) || !remote_is_wanted(options->socket))
		return local_recording_open(options, stream, error);
	g_autoptr(GError) failure = NULL;
	struct recording *remote = remote_recording_open(options, stream, &failure);
	if (remote)
		return remote;
	g_autofree char *refusal = NULL;
	if (remote_failure_is_final(options->socket, failure, &refusal)) {
		g_propagate_error(error, g_steal_pointer(&failure));
		return NULL;
	}
	struct recording *recording = local_recording_open(options, stream, error);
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

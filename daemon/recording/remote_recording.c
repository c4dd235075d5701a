/* Turns a recording's options into a Start, and reads the stream that follows it. */
#include "daemon/recording/remote_recording.h"

#include <glib-unix.h>
#include <poll.h>

#include "base/clock.h"
#include "collectors/agent/announce_socket.h"
#include "daemon/control/client.h"

#define HEADER_PATIENCE_MS 10000

struct remote {
	struct recording base;
	const char *path;
	struct stream_writer *stream;
	Profd__V1__Reply *reply;
	int socket;
	guint watch;
	GByteArray *unread;
	/* Between a header and its end. */
	bool is_in_stream;
	bool has_begun;
	/* The last packet, if that was a note: a service that gives up says why. */
	char *last_words;
};

bool remote_is_wanted(const char *typed)
{
	const char *named = typed ?: g_getenv(SOCKET_VARIABLE);
	return named ? *named : geteuid() != 0;
}

bool remote_failure_is_final(const char *typed, const GError *failure, char **passed_over)
{
	int cause = (int)strcspn(failure->message, "\n");
	cause -= cause && failure->message[cause - 1] == '.';
	if (!typed && !g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOENT))
		*passed_over = g_strdup_printf("the service: %.*s", cause, failure->message);
	return typed;
}

static Profd__V1__Start describe_sampling(const struct sampling_options *sampling)
{
	const struct scope *scope = &sampling->scope;
	Profd__V1__Start start = PROFD__V1__START__INIT;
	start.n_pids = scope->pid_count;
	start.pids = (uint32_t *)scope->pids;
	start.cgroup = (char *)(scope->cgroup ?: "");
	start.all = scope->kind == SCOPE_ALL;
	start.starts_at_exec = scope->starts_at_exec;
	start.mode = (char *)name_of_mode(sampling->mode);
	start.frequency = sampling->frequency;
	start.max_depth = sampling->max_depth;
	start.frame_pointers_only = sampling->frame_pointers_only;
	start.keep_registers = sampling->keeps_registers;
	start.tasks = sampling->reads_tasks;
	return start;
}

/* The service may see another file under a site's path, as where the target is in a container. */
static GPtrArray *describe_sites(const struct kernel_events *events)
{
	GPtrArray *sites = g_ptr_array_new_with_free_func(message_free);
	for (unsigned i = 0; events && i < events->count; i++) {
		const struct kernel_event *event = &events->each[i];
		for (guint k = 0; k < event->sites->len; k++) {
			const struct probe_site *at =
				&g_array_index(event->sites, struct probe_site, k);
			g_autofree char *path =
				g_strdup_printf("/proc/%d/fd/%d", getpid(), at->file);
			Profd__V1__ProbeSite site = PROFD__V1__PROBE_SITE__INIT;
			site.event = event->name;
			site.path = path;
			site.offset = at->offset;
			site.semaphore_offset = at->semaphore_offset;
			g_ptr_array_add(sites, message_copy(&site.base));
		}
	}
	return sites;
}

static char *list_events(const struct recording_options *options)
{
	const char *of_agents = agent_collector_listening(options->events)->events;
	const struct kernel_events *of_kernel = options->kernel_events;
	/* Events that were asked for are missed aloud; the default ones are not. */
	bool is_asked = (options->sampling.mode == SAMPLE_NOTHING && !of_kernel) ||
			!g_str_equal(of_agents, DEFAULT_EVENTS);
	GString *list = g_string_new(is_asked ? of_agents : "");
	for (unsigned i = 0; of_kernel && i < of_kernel->count; i++)
		g_string_append_printf(list, "%s%s", list->len ? "," : "", of_kernel->each[i].name);
	return g_string_free(list, FALSE);
}

static Profd__V1__Reply *ask_to_start(int socket, const struct recording_options *options,
				      GError **error)
{
	Profd__V1__Start start = describe_sampling(&options->sampling);
	g_autofree char *target = g_utf8_make_valid(options->target, -1);
	g_auto(GStrv) folders = client_absolute_paths(options->naming.symbol_folders);
	start.target = target;
	start.leave_runtimes_alone = options->leaves_runtimes_alone;
	start.n_symbol_folders = g_strv_length(start.symbol_folders = folders);
	start.no_inline = options->naming.leave_out_inlined;
	start.runtime_in_detail = options->naming.wants_runtime_in_detail;

	g_autofree char *events = list_events(options);
	g_autoptr(GPtrArray) sites = describe_sites(options->kernel_events);
	start.events = events;
	start.n_probe_sites = sites->len;
	start.probe_sites = (Profd__V1__ProbeSite **)sites->pdata;
	start.allocation_interval =
		agent_collector_listening(options->events)->settings.allocation_interval;

	g_autoptr(GPtrArray) prepared = g_ptr_array_new();
	for (int i = 0; runtimes[i]; i++)
		if (options->prepared_runtimes >> i & 1)
			g_ptr_array_add(prepared, (char *)runtimes[i]->name);
	start.n_prepared_runtimes = prepared->len;
	start.prepared_runtimes = (char **)prepared->pdata;

	int announcements = start.starts_at_exec ? agent_collector_socket(options->events)->fd : -1;
	return client_ask(socket, REQUEST(START, start, &start), announcements, 0, error);
}

static void remote_free(struct recording *base)
{
	struct remote *remote = (struct remote *)base;
	g_clear_handle_id(&remote->watch, g_source_remove);
	close(remote->socket);
	message_free(remote->reply);
	g_byte_array_unref(remote->unread);
	g_free(remote->last_words);
	g_free(remote);
}

static char *remote_describe(const struct recording *base)
{
	const struct remote *remote = (const struct remote *)base;
	const Profd__V1__Recording *recording = remote->reply->recordings[0];
	if (!recording->frequency)
		return g_strdup("events only, through the service");
	return g_strdup_printf("%s time at %u Hz with the %s collector, through the service",
			       recording->mode, recording->frequency, recording->collector);
}

static void take_packet(const Profd__V1__Packet *packet, void *data)
{
	struct remote *remote = data;
	g_clear_pointer(&remote->last_words, g_free);
	if (packet->kind_case == PROFD__V1__PACKET__KIND_NOTE)
		remote->last_words = g_strdup(packet->note->text);
	else if (packet->kind_case == PROFD__V1__PACKET__KIND_HEADER)
		remote->has_begun = remote->is_in_stream = true;
	else if (packet->kind_case == PROFD__V1__PACKET__KIND_END)
		remote->is_in_stream = false;
	if (remote->has_begun)
		stream_forward(remote->stream, packet);
}

/* False where nothing came in time, or ever will. */
static bool read_within(struct remote *remote, int timeout_ms)
{
	if (remote->base.is_over ||
	    poll(&(struct pollfd){ remote->socket, POLLIN, 0 }, 1, timeout_ms) <= 0)
		return false;
	remote->base.is_over =
		!client_read_packets(remote->socket, remote->unread, take_packet, remote);
	if (remote->base.is_over)
		g_clear_handle_id(&remote->watch, g_source_remove);
	return !remote->base.is_over;
}

static gboolean on_readable(int socket, GIOCondition condition, void *remote)
{
	read_within(remote, 0);
	return G_SOURCE_CONTINUE;
}

static void remote_begin(struct recording *base)
{
	struct remote *remote = (struct remote *)base;
	remote->watch = g_unix_fd_add(remote->socket, G_IO_IN | G_IO_HUP, on_readable, remote);
	while (!remote->has_begun && remote->reply->recordings[0]->worker_pid &&
	       read_within(remote, HEADER_PATIENCE_MS))
		continue;
}

static void remote_stop(struct recording *base)
{
	struct remote *remote = (struct remote *)base;
	if (remote->base.is_over)
		return;
	Profd__V1__Stop stop = PROFD__V1__STOP__INIT;
	stop.id = remote->reply->recordings[0]->id;
	client_tell(remote->path, REQUEST(STOP, stop, &stop));
}

static bool remote_wait_for_end(struct recording *base, int64_t timeout_us)
{
	struct remote *remote = (struct remote *)base;
	int64_t deadline = g_get_monotonic_time() + timeout_us;
	while (read_within(remote, (int)(MAX(deadline - g_get_monotonic_time(), 0) / 1000)))
		continue;
	return remote->base.is_over;
}

static gboolean remote_check(const struct recording *base, GError **error)
{
	const struct remote *remote = (const struct remote *)base;
	if (!remote->base.is_over || (remote->has_begun && !remote->is_in_stream))
		return TRUE;
	return refuse_as(FAILED, error, "the recording broke off: %s",
			 remote->last_words
				 ?: "the service has gone.\n"
				    "See why with `journalctl -u profd`.");
}

static void remote_end(struct recording *base)
{
	struct remote *remote = (struct remote *)base;
	g_clear_handle_id(&remote->watch, g_source_remove);
	if (!remote->is_in_stream)
		return;
	if (!remote->last_words)
		stream_add_note(remote->stream,
				"the recording was ended before the service had sent all of it.");
	stream_end(remote->stream, clock_now());
}

static const struct recording_type remote_type = {
	.free = remote_free,
	.describe = remote_describe,
	.begin = remote_begin,
	.stop = remote_stop,
	.check = remote_check,
	.end = remote_end,
	.wait_for_names = remote_wait_for_end,
};

struct recording *remote_recording_open(const struct recording_options *options,
					struct stream_writer *stream, GError **error)
{
	const char *path = client_socket_path(options->socket);
	if (options->kernel_events && !client_check_kernel_events(path, error))
		return NULL;
	int socket = client_connect(path, error);
	if (socket < 0)
		return NULL;
	g_autoptr(Profd__V1__Reply) reply = ask_to_start(socket, options, error);
	if (reply && !reply->n_recordings)
		g_set_error(error, REFUSAL, REASON(FAILED),
			    "the service's reply names no recording.\nRestart the service.");
	if (!reply || !reply->n_recordings) {
		close(socket);
		return NULL;
	}
	agent_collector_close_socket(options->events);
	struct remote *remote = g_new(struct remote, 1);
	*remote = (struct remote){ .base.type = &remote_type,
				   .path = path,
				   .stream = stream,
				   .reply = g_steal_pointer(&reply),
				   .socket = socket,
				   .unread = g_byte_array_new() };
	return &remote->base;
}

/* The supervisor's main loop: clients, signals, reloads, and systemd. */
#include "daemon/service/supervisor/service_state.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "daemon/service/supervisor/control_socket.h"
#include "stacks/target/image/safe_open.h"
#include "stacks/target/scope.h"

#define TICK_MS 1000
#define TIME_TO_STOP (5 * SECOND)
#define ACCEPTS_AT_ONCE 32

struct supervisor {
	struct service service;
	int socket, signals;
	guint announce_socket_watch;
	uint64_t stop_time;
};

struct config *service_read_config(const struct service_options *options, GError **error)
{
	g_autoptr(config) config = config_read(options->config_path, error);
	if (!config ||
	    (options->users && !config_set(config, "users", "--users", options->users, error)))
		return NULL;
	return g_steal_pointer(&config);
}

/* All that can fail comes before anything changes. */
static gboolean configure(struct service *service, GError **error)
{
	g_autoptr(config) config = service_read_config(service->options, error);
	if (!config ||
	    !state_folder_open(&service->state, config->is_continuous,
			       service->account->credentials.gid, error) ||
	    !http_listener_configure(service, config, error))
		return FALSE;
	g_clear_pointer(&service->config, config_free);
	service->config = g_steal_pointer(&config);
	service->workers.most_copied_bytes = service->config->memory_per_recording / 4;
	service->workers.most_reader_bytes = service->config->memory_per_recording;
	service->group = access_find_group(service->config->group);
	if (service->group == NO_GROUP && !service->config->is_open_to_all && geteuid() == 0)
		g_message("there is no group %s, so only root may use the service.\n"
			  "Run `systemd-sysusers`, or set `users = all`.",
			  service->config->group);
	continuous_configure(service);
	return TRUE;
}

static void reload(struct supervisor *supervisor)
{
	struct service *service = &supervisor->service;
	sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" G_GINT64_FORMAT, g_get_monotonic_time());
	g_clear_pointer(&service->reload_problem, g_free);
	g_autoptr(GError) error = NULL;
	if (configure(service, &error)) {
		g_message("reloaded the configuration");
	} else {
		service->reload_problem =
			g_strconcat("the old settings stay: ", error->message, NULL);
		g_warning("%s", service->reload_problem);
	}
	sd_notify(false, service->is_ready ? "READY=1" : "");
}

static void begin_stopping(struct supervisor *supervisor)
{
	struct service *service = &supervisor->service;
	if (service->is_stopping)
		return;
	service->is_stopping = true;
	supervisor->stop_time = clock_now();
	sd_notify(false, "STOPPING=1");
	/* Under systemd, whoever comes now waits for the next service. */
	g_clear_handle_id(&supervisor->announce_socket_watch, g_source_remove);
	http_listener_stop(&service->http);
	for (guint i = service->sessions->len; i > 0; i--)
		session_stop(service->sessions->pdata[i - 1]);
}

static gboolean on_signal(int signals, GIOCondition condition, void *data)
{
	struct supervisor *supervisor = data;
	for (struct signalfd_siginfo info; read(signals, &info, sizeof(info)) > 0;) {
		if (info.ssi_signo == SIGCHLD)
			workers_reap(&supervisor->service.workers);
		else if (info.ssi_signo != SIGHUP)
			begin_stopping(supervisor);
		else if (!supervisor->service.is_stopping)
			reload(supervisor);
	}
	return G_SOURCE_CONTINUE;
}

static gboolean on_connection(int socket, GIOCondition condition, void *data)
{
	struct supervisor *supervisor = data;
	for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
		int client = accept4(socket, NULL, NULL, SOCK_CLOEXEC);
		if (client < 0 && errno != EAGAIN) {
			/* Out of descriptors: the next tick listens again. */
			supervisor->announce_socket_watch = 0;
			return G_SOURCE_REMOVE;
		}
		if (client < 0)
			break;
		g_autoptr(peer) peer = peer_of_socket(client);
		connection_new(&supervisor->service.connections, client, peer);
	}
	return G_SOURCE_CONTINUE;
}

static void open_announce_socket(struct supervisor *supervisor)
{
	if (!supervisor->announce_socket_watch && supervisor->service.is_ready &&
	    !supervisor->service.is_stopping)
		supervisor->announce_socket_watch =
			g_unix_fd_add(supervisor->socket, G_IO_IN, on_connection, supervisor);
}

static gboolean on_tick(void *data)
{
	struct supervisor *supervisor = data;
	struct service *service = &supervisor->service;
	open_announce_socket(supervisor);
	connections_expire(&service->connections);
	for (guint i = 0; i < service->sessions->len; i++)
		session_check_health(service->sessions->pdata[i]);
	workers_limit_memory(&service->workers, service->config->memory_per_recording);
	continuous_tick(service);
	http_listener_tick(service);
	return G_SOURCE_CONTINUE;
}

static gboolean on_watchdog(void *data)
{
	sd_notify(false, "WATCHDOG=1");
	return G_SOURCE_CONTINUE;
}

/* Ready means that the history is growing and HTTP is served, or that it is known why not. */
static gboolean tell_if_ready(struct supervisor *supervisor, GError **error)
{
	struct service *service = &supervisor->service;
	if (service->is_ready || service->continuous.is_starting || service->http.next ||
	    service->is_stopping)
		return TRUE;
	if (service->http.problem)
		return refuse_as(FAILED, error, "%s", service->http.problem);
	service->is_ready = true;
	open_announce_socket(supervisor);
	g_message("ready at %s", service->options->socket);
	sd_notify(false, "READY=1");
	return TRUE;
}

static bool is_over(const struct supervisor *supervisor)
{
	const struct service *service = &supervisor->service;
	if (!service->is_stopping)
		return false;
	bool is_sending = false;
	for (const GList *link = service->connections.all.head; link; link = link->next)
		is_sending |= ((const struct connection *)link->data)->backlog > 0;
	return (!service->sessions->len && !is_sending) ||
	       clock_now() - supervisor->stop_time > TIME_TO_STOP;
}

static gboolean run_main_loop(struct supervisor *supervisor, GError **error)
{
	uint64_t watchdog_us;
	guint sources[] = {
		g_unix_fd_add(supervisor->signals, G_IO_IN, on_signal, supervisor),
		g_timeout_add(TICK_MS, on_tick, supervisor),
		sd_watchdog_enabled(false, &watchdog_us) > 0
			? g_timeout_add(watchdog_us / 3000, on_watchdog, NULL)
			: 0,
	};
	gboolean is_well;
	while ((is_well = tell_if_ready(supervisor, error)) && !is_over(supervisor))
		g_main_context_iteration(NULL, TRUE);
	for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
		g_clear_handle_id(&sources[i], g_source_remove);
	return is_well;
}

/* Returns the descriptor that signals arrive on. */
static int prepare_process(void)
{
	/* With these taken, 0 can stand for no descriptor. */
	int spare;
	while ((spare = open("/dev/null", O_RDWR)) >= 0 && spare <= STDERR_FILENO)
		continue;
	close(spare);

	raise_descriptor_limit();
	/* A broker outlives its parent, the worker, by a moment. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	static const int heard[] = { SIGINT, SIGTERM, SIGHUP, SIGCHLD };
	sigset_t signals;
	sigemptyset(&signals);
	for (size_t i = 0; i < G_N_ELEMENTS(heard); i++)
		sigaddset(&signals, heard[i]);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* Kills the workers that are left, and lets their ends free what hangs on them. */
static void clear(struct supervisor *supervisor)
{
	struct service *service = &supervisor->service;
	begin_stopping(supervisor);
	while (service->workers.all.length) {
		for (GList *link = service->workers.all.head; link; link = link->next)
			worker_kill(link->data, SIGKILL, "was ended with the service.\nTry again.");
		workers_reap(&service->workers);
		if (!g_main_context_iteration(NULL, FALSE))
			g_usleep(1000);
	}
	while (service->connections.all.length)
		connection_free(service->connections.all.head->data);
	continuous_clear(&service->continuous);
	state_folder_close(&service->state);
	g_ptr_array_unref(service->sessions);
	g_clear_pointer(&service->config, config_free);
	g_rc_box_release(service->account);
	g_free(service->reload_problem);
	close(supervisor->socket);
	close(supervisor->signals);
}

gboolean service_run(const struct service_options *options, GError **error)
{
	if (!scope_check(&(struct scope){ .kind = SCOPE_ALL }, error))
		return FALSE;
	struct supervisor supervisor = { .signals = prepare_process() };
	bool owns_socket;
	supervisor.socket = control_socket_open(options->socket, &owns_socket, error);
	if (supervisor.socket < 0)
		return FALSE;

	struct service *service = &supervisor.service;
	*service = (struct service){
		.options = options,
		.account = peer_new(access_service_account(), PEER_SCRAPER),
		.state = { .path = options->state_folder },
		.start_time = clock_now(),
		.connections = { .handler = service_answer, .data = service },
		.sessions = g_ptr_array_new(),
		.tally = PROFD__V1__TALLY__INIT,
	};
	continuous_init(&service->continuous);
	gboolean is_well = configure(service, error) && run_main_loop(&supervisor, error);
	if (owns_socket)
		unlink(options->socket);
	clear(&supervisor);
	return is_well;
}

/* Starts HTTP workers, and lets their requests in as those of a scraper. */
#include "daemon/service/supervisor/http_listener.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "base/descriptor_passing.h"
#include "daemon/service/http_address.h"
#include "daemon/service/supervisor/service_state.h"

#define SHORTEST_TOKEN 8

struct http_setup {
	struct service *service;
	char *address;
	/* It owns its texts. */
	Profd__Worker__Http secrets;
	int socket;
	/* NULL after a crash. */
	struct worker *worker;
	int introductions;
	guint watch;
};

static void leave_worker(struct http_setup *setup)
{
	if (!setup->worker)
		return;
	g_clear_handle_id(&setup->watch, g_source_remove);
	close(setup->introductions);
	setup->worker = NULL;
}

typedef struct http_setup http_setup;

static void http_setup_free(struct http_setup *setup)
{
	if (setup->worker)
		worker_abandon(setup->worker);
	leave_worker(setup);
	descriptor_close(&setup->socket);
	g_free(setup->secrets.token);
	g_free(setup->secrets.certificate);
	g_free(setup->secrets.key);
	g_free(setup->address);
	g_free(setup);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(http_setup, http_setup_free)

void http_listener_stop(struct http_listener *listener)
{
	g_clear_pointer(&listener->present, http_setup_free);
	g_clear_pointer(&listener->next, http_setup_free);
	g_clear_pointer(&listener->url, g_free);
	g_clear_pointer(&listener->problem, g_free);
}

static gboolean on_introduction(int socket, GIOCondition condition, void *data)
{
	struct http_setup *setup = data;
	int client;
	if (receive_with_descriptor(socket, &(char){ 0 }, 1, MSG_DONTWAIT, &client) <= 0) {
		setup->watch = 0;
		return G_SOURCE_REMOVE;
	}
	if (client >= 0)
		connection_new(&setup->service->connections, client, setup->service->account);
	return G_SOURCE_CONTINUE;
}

static void on_report(void *data, struct worker *worker, const struct report *report, GBytes *bytes)
{
	struct http_setup *setup = data;
	struct http_listener *listener = &setup->service->http;
	g_clear_pointer(&listener->problem, g_free);
	if (setup != listener->next)
		return;
	listener->next = NULL;
	http_listener_stop(listener);
	listener->present = setup;
	g_autofree char *address = address_of_socket(setup->socket);
	listener->url = g_strconcat(*setup->secrets.key ? "https://" : "http://", address, NULL);
	g_message("serving %s", listener->url);
}

static void on_ended(void *data, struct worker *worker)
{
	struct http_setup *setup = data;
	struct http_listener *listener = &setup->service->http;
	g_free(listener->problem);
	listener->problem =
		g_strconcat("HTTP is not served as configured: ",
			    worker->failure ? worker->failure->message : "its worker left.", NULL);
	/* At the start it is the reason for the exit. */
	if (setup->service->is_ready)
		g_warning("%s", listener->problem);
	leave_worker(setup);
	if (setup == listener->next)
		g_clear_pointer(&listener->next, http_setup_free);
}

static gboolean start_worker(struct http_setup *setup, GError **error)
{
	int pair[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
		return refuse_as(UNAVAILABLE, error,
				 "cannot make a socket: %s.\nRaise `ulimit -n`.",
				 g_strerror(errno));
	Profd__Worker__Job job = PROFD__WORKER__JOB__INIT;
	job.kind_case = PROFD__WORKER__JOB__KIND_HTTP;
	job.http = &setup->secrets;
	setup->worker = worker_start(
		&setup->service->workers, &job, setup->service->account,
		(struct worker_descriptors){ .socket = setup->socket, .introductions = pair[1] },
		(struct worker_watcher){ on_report, on_ended, setup }, error);
	close(pair[1]);
	if (!setup->worker) {
		close(pair[0]);
		return FALSE;
	}
	setup->introductions = pair[0];
	setup->watch = g_unix_fd_add(pair[0], G_IO_IN | G_IO_HUP, on_introduction, setup);
	return TRUE;
}

void http_listener_tick(struct service *service)
{
	struct http_setup *setup = service->http.present;
	if (setup && !setup->worker)
		start_worker(setup, NULL);
}

static char *read_file(const char *key, const char *path, GError **error)
{
	char *text = NULL;
	g_autoptr(GError) failure = NULL;
	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
			    "%s: there is no file %s.\nCorrect the path.", key, path);
	else if (!g_file_get_contents(path, &text, NULL, &failure))
		g_set_error(error, failure->domain, failure->code, "%s: %s.\nLet root read it.",
			    key, failure->message);
	return text;
}

/* "" where @path is NULL. That stands for no TLS, so an empty file must not give it. */
static char *read_pem_file(const char *key, const char *path, GError **error)
{
	g_autofree char *text = path ? read_file(key, path, error) : g_strdup("");
	if (!path || !text || *text)
		return g_steal_pointer(&text);
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s: %s is empty.\nGive a PEM file.",
		    key, path);
	return NULL;
}

static char *read_token(struct service *service, const struct config *config, GError **error)
{
	g_autofree char *path =
		g_strdup(config->token_file) ?: state_folder_token_file(&service->state, error);
	g_autofree char *token = path ? read_file("token-file", path, error) : NULL;
	if (!token)
		return NULL;
	g_strstrip(token);
	struct stat status;
	if (stat(path, &status) == 0 && status.st_mode & S_IROTH)
		g_warning("any user can read the token, and so every process's stacks.\n"
			  "Run `chmod 600 %s`.",
			  path);
	if (strlen(token) >= SHORTEST_TOKEN &&
	    g_regex_match_simple("^[!-~]+$", token, G_REGEX_RAW, 0))
		return g_steal_pointer(&token);
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
		    "%s holds no token: one word of at least %d ASCII characters.\n"
		    "Make one with `openssl rand -hex 32`.",
		    path, SHORTEST_TOKEN);
	return NULL;
}

static bool is_same(const struct http_setup *a, const struct http_setup *b)
{
	return g_str_equal(a->address, b->address) &&
	       g_str_equal(a->secrets.token, b->secrets.token) &&
	       g_str_equal(a->secrets.certificate, b->secrets.certificate) &&
	       g_str_equal(a->secrets.key, b->secrets.key);
}

gboolean http_listener_configure(struct service *service, const struct config *config,
				 GError **error)
{
	struct http_listener *listener = &service->http;
	if (!config->listen) {
		http_listener_stop(listener);
		return TRUE;
	}
	g_autoptr(http_setup) setup = g_new(struct http_setup, 1);
	*setup = (struct http_setup){ .service = service,
				      .address = g_strdup(config->listen),
				      .secrets = PROFD__WORKER__HTTP__INIT,
				      .socket = -1 };
	Profd__Worker__Http *secrets = &setup->secrets;
	secrets->certificate = secrets->key = NULL;
	if (!(secrets->token = read_token(service, config, error)) ||
	    !(secrets->certificate =
		      read_pem_file("tls-certificate", config->tls_certificate, error)) ||
	    !(secrets->key = read_pem_file("tls-key", config->tls_key, error)))
		return FALSE;

	g_clear_pointer(&listener->next, http_setup_free);
	const struct http_setup *present = listener->present;
	if (present && is_same(present, setup)) {
		g_clear_pointer(&listener->problem, g_free);
		return TRUE;
	}
	setup->socket =
		present && g_str_equal(present->address, setup->address)
			? fcntl(present->socket, F_DUPFD_CLOEXEC, 0)
			: address_listen(setup->address, present ? present->socket : -1, error);
	if (setup->socket < 0 || !start_worker(setup, error))
		return FALSE;
	listener->next = g_steal_pointer(&setup);
	return TRUE;
}

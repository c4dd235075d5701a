/* The HTTP server, in a worker without rights, with a thread for each connection. */
#include <microhttpd.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text/duration.h"
#include "base/text/values.h"
#include "daemon/service/http/metrics.h"
#include "daemon/service/http/scrape.h"
#include "daemon/service/worker/worker.h"

#define MOST_CONNECTIONS 256u
#define IDLE_SECONDS 10u
#define DEFAULT_DURATION (30 * SECOND)
#define LONGEST_DURATION (600 * SECOND)
#define BEARER "Bearer "
#define PLAIN_TEXT "text/plain; charset=utf-8"

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned code, const char *type,
			       struct MHD_Response *response)
{
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
	/* With this, `go tool pprof` shows a refusal's text. */
	if (code != MHD_HTTP_OK)
		MHD_add_response_header(response, "X-Go-Pprof", "1");
	if (code == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
					"Basic realm=\"profd\"");
	if (code == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET");
	enum MHD_Result result = MHD_queue_response(connection, code, response);
	MHD_destroy_response(response);
	return result;
}

static struct MHD_Response *response_of(const char *text)
{
	return MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
}

static enum MHD_Result respond_text(struct MHD_Connection *connection, unsigned code,
				    const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	g_autofree char *lines = g_strconcat(valid, "\n", NULL);
	return respond(connection, code, PLAIN_TEXT, response_of(lines));
}

static enum MHD_Result respond_failure(struct MHD_Connection *connection, const GError *error)
{
	static const unsigned codes[] = {
		[REASON(FAILED)] = MHD_HTTP_INTERNAL_SERVER_ERROR,
		[REASON(BAD_REQUEST)] = MHD_HTTP_BAD_REQUEST,
		[REASON(FORBIDDEN)] = MHD_HTTP_FORBIDDEN,
		[REASON(NOT_FOUND)] = MHD_HTTP_NOT_FOUND,
		[REASON(OVER_LIMIT)] = MHD_HTTP_TOO_MANY_REQUESTS,
		[REASON(UNAVAILABLE)] = MHD_HTTP_SERVICE_UNAVAILABLE,
	};
	int reason = error->domain == REFUSAL	       ? error->code
		     : error->domain == G_OPTION_ERROR ? REASON(BAD_REQUEST)
						       : REASON(FAILED);
	return respond_text(connection, codes[reason], error->message);
}

/* Compares digests, so that the time it takes tells nothing of the token. */
static bool is_token(const char *offered, const char *token)
{
	g_autofree char *a = g_compute_checksum_for_string(G_CHECKSUM_SHA256, offered, -1);
	g_autofree char *b = g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
	return g_str_equal(a, b);
}

static bool has_token(struct MHD_Connection *connection, const char *token)
{
	const char *header = MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
							 MHD_HTTP_HEADER_AUTHORIZATION);
	if (header && g_ascii_strncasecmp(header, BEARER, strlen(BEARER)) == 0) {
		g_autofree char *offered = g_strdup(header + strlen(BEARER));
		return is_token(g_strstrip(offered), token);
	}
	char *password = NULL;
	MHD_free(MHD_basic_auth_get_username_password(connection, &password));
	bool is_right = password && is_token(password, token);
	MHD_free(password);
	return is_right;
}

static gboolean parse_seconds(const char *value, uint64_t *duration, GError **error)
{
	return (duration_parse(value, duration, NULL) && *duration &&
		*duration <= LONGEST_DURATION) ||
	       usage_fail(error, "seconds cannot be \"%s\".\nGive a number from 1 to %d.", value,
			  (int)(LONGEST_DURATION / SECOND));
}

static gboolean parse_parameter(struct scrape *scrape, const char *key, const char *value,
				GError **error)
{
	static const struct choice modes[] = { { "cpu", SAMPLE_CPU_TIME },
					       { "wall", SAMPLE_WALL_TIME },
					       { 0 } };
	if (g_str_equal(key, "labels"))
		return value_parse_either("labels", value, "few", "all", &scrape->has_all_labels,
					  error);
	if (g_str_equal(key, "frames"))
		return frame_view_parse("frames", value, &scrape->view, error);
	if (g_str_equal(key, "seconds"))
		return parse_seconds(value, &scrape->duration, error);
	if (g_str_equal(key, "mode"))
		return value_parse_choice("mode", value, modes, (int *)&scrape->mode, error);
	if ((g_str_equal(key, "unit") || g_str_equal(key, "pid")) &&
	    !value[strspn(value, LIST_SEPARATORS)])
		return usage_fail(error,
				  "%s is empty.\nName what to keep, or leave it out to keep all.",
				  key);
	if (g_str_equal(key, "unit")) {
		value_add_names(scrape->units, value);
		return TRUE;
	}
	if (!g_str_equal(key, "pid"))
		return usage_fail(error,
				  "there is no parameter \"%s\".\nThey are seconds, unit, pid, "
				  "mode, frames and labels.",
				  key);
	g_autoptr(GArray) pids = value_parse_pids((char *[]){ (char *)value, NULL }, error);
	if (pids)
		g_array_append_vals(scrape->pids, pids->data, pids->len);
	return pids != NULL;
}

struct parsing {
	struct scrape *scrape;
	GError **error;
};

static enum MHD_Result take_parameter(void *data, enum MHD_ValueKind kind, const char *key,
				      const char *value)
{
	struct parsing *parsing = data;
	return parse_parameter(parsing->scrape, key, value ?: "", parsing->error) ? MHD_YES
										  : MHD_NO;
}

static enum MHD_Result serve_profile(struct MHD_Connection *connection)
{
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(GPtrArray) units = g_ptr_array_new_with_free_func(g_free);
	struct scrape scrape = {
		.duration = DEFAULT_DURATION, .mode = SAMPLE_CPU_TIME, .pids = pids, .units = units
	};
	g_autoptr(GError) error = NULL;
	MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, take_parameter,
				  &(struct parsing){ &scrape, &error });
	int client =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0u);
	int file = error ? -1 : scrape_profile(&scrape, client, &error);
	MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, IDLE_SECONDS);
	if (file < 0)
		return respond_failure(connection, error);
	struct stat status;
	fstat(file, &status);
	return respond(connection, MHD_HTTP_OK, "application/octet-stream",
		       MHD_create_response_from_fd(status.st_size, file));
}

static enum MHD_Result serve_metrics(struct MHD_Connection *connection)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Profd__V1__Reply) reply = scrape_status(&error);
	if (!reply)
		return respond_failure(connection, error);
	g_autoptr(GString) text = metrics_format(reply);
	return respond(connection, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
		       response_of(text->str));
}

static enum MHD_Result serve(void *token, struct MHD_Connection *connection, const char *path,
			     const char *method, const char *version, const char *body,
			     size_t *body_size, void **state)
{
	if (!has_token(connection, token))
		return respond_text(connection, MHD_HTTP_UNAUTHORIZED,
				    "the token is missing or wrong.\n"
				    "Send it as a bearer token, or as the password with any name.");
	if (!g_str_equal(method, MHD_HTTP_METHOD_GET))
		return respond_text(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
				    "nothing can be changed here.\nUse GET.");
	if (g_str_equal(path, "/debug/pprof/profile"))
		return serve_profile(connection);
	if (g_str_equal(path, "/metrics"))
		return serve_metrics(connection);
	return respond_text(connection, MHD_HTTP_NOT_FOUND,
			    "there is no such page.\nAsk for /debug/pprof/profile or /metrics.");
}

gboolean http_job_run(const Profd__Worker__Job *job, GError **error)
{
	if (!worker_give_up_rights(job, error))
		return FALSE;
	signal(SIGPIPE, SIG_IGN);
	const Profd__Worker__Http *http = job->http;
	bool has_tls = *http->key || *http->certificate;
	struct MHD_OptionItem tls[] = {
		{ has_tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, http->certificate },
		{ MHD_OPTION_HTTPS_MEM_KEY, 0, http->key },
		{ MHD_OPTION_END, 0, NULL },
	};
	unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION |
			 (has_tls ? MHD_USE_TLS : 0);
	if (!MHD_start_daemon(flags, 0, NULL, NULL, serve, http->token, MHD_OPTION_LISTEN_SOCKET,
			      SOCKET_FD, MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS,
			      MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_ARRAY, tls,
			      MHD_OPTION_END))
		return refuse_as(
			FAILED, error, "%s",
			has_tls ? "tls-certificate and tls-key cannot be used.\nGive PEM "
				  "files that belong together, the key without a password."
				: "the server cannot start.\nTry again when the host is less "
				  "busy.");
	worker_report(REPORT_READY, 0, NULL, 0);
	while (worker_take_order(-1) != ORDER_STOP)
		continue;
	/* Scrapes that are under way would hold up an orderly stop for minutes. */
	_exit(0);
}

/* Restarts the continuous recording after a crash, and relieves its worker before it grows old. */
#include "daemon/service/supervisor/service_state.h"

#include "base/clock.h"

#define SHORTEST_PAUSE_MS 100
#define LONGEST_PAUSE_MS 60000
/* A worker that lasts this long has not failed at once. */
#define HEALTHY_TIME (10 * SECOND)
/* A worker keeps open every file and root folder that it has met, deleted ones too. */
#define LONGEST_SHIFT (900 * SECOND)
#define SHORTEST_SHIFT (60 * SECOND)
#define RELIEVING_BYTES ((uint64_t)192 << 20)
#define PRUNING_INTERVAL (3600 * SECOND)
#define MOST_SHUNNED 256
/* Summing up the history may take this part of the supervisor's time. */
#define PAUSE_FOR_EACH_SUMMARY 10

void continuous_init(struct continuous *continuous)
{
	*continuous = (struct continuous){
		.shunned = g_array_new(FALSE, FALSE, sizeof(struct file_identity)),
		.queries = g_ptr_array_new(),
	};
}

void continuous_clear(struct continuous *continuous)
{
	g_clear_handle_id(&continuous->retry, g_source_remove);
	g_array_unref(continuous->shunned);
	g_ptr_array_unref(continuous->queries);
	g_free(continuous->problem);
}

static void release_queries(struct continuous *continuous)
{
	while (continuous->queries->len)
		worker_order(g_ptr_array_steal_index_fast(continuous->queries, 0), ORDER_FLUSH);
}

void continuous_flush_for(struct service *service, struct worker *query)
{
	struct continuous *continuous = &service->continuous;
	continuous_forget_query(service, query);
	g_ptr_array_add(continuous->queries, query);
	if (continuous->session && continuous->session->worker)
		worker_order(continuous->session->worker, ORDER_FLUSH);
	else
		release_queries(continuous);
}

void continuous_forget_query(struct service *service, struct worker *query)
{
	g_ptr_array_remove_fast(service->continuous.queries, query);
}

static void set_problem(struct continuous *continuous, char *problem)
{
	if (problem && g_strcmp0(problem, continuous->problem) != 0)
		g_warning("%s", problem);
	g_free(continuous->problem);
	continuous->problem = problem;
}

void continuous_hear(struct service *service, const struct report *report, GBytes *bytes)
{
	if (report->kind == REPORT_FLUSHED)
		release_queries(&service->continuous);
	if (report->kind == REPORT_PROBLEM)
		set_problem(&service->continuous,
			    report->size
				    ? g_utf8_make_valid(g_bytes_get_data(bytes, NULL), report->size)
				    : NULL);
}

void continuous_prepare(struct service *service, Profd__Worker__Keeping *keeping,
			struct worker_descriptors *descriptors)
{
	const struct config *config = service->config;
	const GArray *shunned = service->continuous.shunned;
	keeping->segment_length = config->segment_length;
	keeping->size_limit = config->history_size;
	keeping->age_limit = config->history_age;
	keeping->shunned_files = (ProtobufCBinaryData){ shunned->len * sizeof(struct file_identity),
							(uint8_t *)shunned->data };
	descriptors->history = service->state.history;
	descriptors->crashes = config->writes_crash_reports ? service->state.crashes : 0;
}

void continuous_began(struct service *service)
{
	service->continuous.is_starting = false;
	set_problem(&service->continuous, NULL);
	release_queries(&service->continuous);
}

void continuous_examine(struct service *service, const struct worker *ended)
{
	struct continuous *continuous = &service->continuous;
	if (clock_now() - ended->start_time > HEALTHY_TIME)
		continuous->pause_ms = 0;
	struct file_identity file;
	if (!worker_blames(ended, &file) || continuous->shunned->len >= MOST_SHUNNED)
		return;
	g_array_append_val(continuous->shunned, file);
	g_warning("the worker crashed while reading the file with inode %" G_GUINT64_FORMAT
		  ", which is skipped until a reload.",
		  file.inode);
}

static void start_or_change(struct service *service)
{
	struct continuous *continuous = &service->continuous;
	const struct config *config = service->config;
	Profd__V1__Start start = PROFD__V1__START__INIT;
	start.all = start.label_origins = true;
	start.mode = config->is_wall ? "wall" : "cpu";
	start.frequency = config->frequency;
	start.events = "none";
	start.no_inline = !config->has_lines;
	start.n_units = g_strv_length(start.units = config->units);
	start.n_cgroups = g_strv_length(start.cgroups = config->cgroups);
	start.n_programs = g_strv_length(start.programs = config->programs);
	start.target = config_chooses(config) ? "chosen processes" : "the whole host";
	continuous->relief_time = clock_now();
	if (continuous->session) {
		continuous->is_outdated = !session_change(continuous->session, &start, NULL, NULL);
		return;
	}
	g_autoptr(GError) error = NULL;
	continuous->is_outdated = false;
	continuous->session = session_start(service, &start, NULL, &error);
	if (!continuous->session)
		continuous_ended(service, error);
}

static gboolean on_retry(void *data)
{
	struct service *service = data;
	service->continuous.retry = 0;
	if (!service->is_stopping)
		start_or_change(service);
	return G_SOURCE_REMOVE;
}

void continuous_ended(struct service *service, const GError *failure)
{
	struct continuous *continuous = &service->continuous;
	continuous->session = NULL;
	continuous->is_starting = false;
	release_queries(continuous);
	if (service->is_stopping || !service->config->is_continuous)
		return;
	if (failure)
		set_problem(continuous, g_strconcat("continuous profiling has stopped: ",
						    failure->message, NULL));
	continuous->pause_ms = CLAMP(continuous->pause_ms * 2, SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS);
	continuous->retry = g_timeout_add(continuous->pause_ms, on_retry, service);
}

static void prune(struct service *service)
{
	service->continuous.pruning_time = clock_now();
	if (service->state.history)
		segment_folder_prune(service->state.history, service->config->history_size,
				     service->config->history_age);
}

void continuous_configure(struct service *service)
{
	struct continuous *continuous = &service->continuous;
	g_clear_handle_id(&continuous->retry, g_source_remove);
	g_array_set_size(continuous->shunned, 0);
	continuous->pause_ms = 0;
	continuous->is_outdated = false;
	if (service->config->is_continuous) {
		continuous->is_starting = !continuous->session;
		start_or_change(service);
		return;
	}
	set_problem(continuous, NULL);
	prune(service);
	if (continuous->session)
		session_stop(continuous->session);
}

static bool needs_relief(const struct service *service, const struct worker *worker)
{
	uint64_t shift = clock_now() - service->continuous.relief_time;
	return shift > LONGEST_SHIFT ||
	       (shift > SHORTEST_SHIFT &&
		worker_private_bytes(worker) >
			MIN(RELIEVING_BYTES, service->config->memory_per_recording / 2));
}

void continuous_tick(struct service *service)
{
	struct continuous *continuous = &service->continuous;
	const struct worker *worker = continuous->session ? continuous->session->worker : NULL;
	if (worker && service->config->is_continuous &&
	    (continuous->is_outdated || needs_relief(service, worker)))
		start_or_change(service);
	/* A worker prunes at each new segment. */
	if (!worker && clock_now() - continuous->pruning_time > PRUNING_INTERVAL)
		prune(service);
}

const struct segment_folder_summary *continuous_summary(struct service *service)
{
	struct continuous *continuous = &service->continuous;
	uint64_t start = clock_now();
	if (service->state.history && start > continuous->summary_expiry) {
		continuous->summary = segment_folder_sum_up(service->state.history);
		continuous->summary_expiry = start + PAUSE_FOR_EACH_SUMMARY * (clock_now() - start);
	}
	return &continuous->summary;
}

/* One table of names, which dashboards depend on. */
#include "daemon/service/http/metrics.h"

#include "base/clock.h"

GString *metrics_format(const Profd__V1__Reply *reply)
{
	const Profd__V1__Status *status = reply->status;
	const Profd__V1__Tally *tally = status->tally;
	const Profd__V1__History *history = status->history;
	const struct {
		const char *name, *help;
		double value;
	} metrics[] = {
		{ "samples_total", "Samples taken by all recordings.", tally->samples },
		{ "events_total", "Events taken by all recordings.", tally->events },
		{ "lost_samples_total", "Samples that were lost.", tally->lost_samples },
		{ "lost_events_total", "Events that were lost.", tally->lost_events },
		{ "undelivered_total", "Samples and events that slow subscribers missed.",
		  tally->undelivered },
		{ "worker_crashes_total", "Workers ended by a signal.", status->worker_crashes },
		{ "refusals_total", "Control requests that were refused.", status->refusals },
		{ "cpu_seconds_total", "CPU time of the service's processes.",
		  (double)status->cpu_time / SECOND },
		{ "memory_bytes", "Memory of the service's processes.", status->memory_bytes },
		{ "uptime_seconds", "Time since the service started.",
		  (double)status->uptime / SECOND },
		{ "recordings", "Recordings that are running.", reply->n_recordings },
		{ "problems", "Problems that profd status shows.", status->n_problems },
		{ "history_growing", "1 while continuous profiling runs.", history->recording },
		{ "history_bytes", "Size of the history on the disk.", history->bytes },
		{ "history_segments", "Files of the history.", history->segments },
		{ "history_oldest_timestamp_seconds", "Start of the history, or 0.",
		  (double)history->oldest_unix_time / SECOND },
		{ "crash_reports", "Crash reports in the state folder.", history->crash_reports },
	};
	GString *text = g_string_new("# HELP profd_build_info The version of profd.\n"
				     "# TYPE profd_build_info gauge\n"
				     "profd_build_info{version=\"" PROFD_VERSION "\"} 1\n");
	for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
		const char *name = metrics[i].name;
		g_string_append_printf(text,
				       "# HELP profd_%s %s\n# TYPE profd_%s %s\nprofd_%s %.15g\n",
				       name, metrics[i].help, name,
				       g_str_has_suffix(name, "_total") ? "counter" : "gauge", name,
				       metrics[i].value);
	}
	return text;
}

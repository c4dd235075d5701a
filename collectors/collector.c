/* The table of collectors, and the choice among them. */
#include "collectors/collector.h"

#include "base/failure.h"
#include "collectors/bpf/bpf_collector.h"

#define DEFAULT_WALL_FREQUENCY 99
/* Its code in COLLECTOR_ERROR. */
#define ONLY_STOPS_WORK 1

const struct collector_type *const collector_types[] = {
	&bpf_collector_type,
	&perf_collector_type,
	&ptrace_collector_type,
	NULL,
};

uint32_t collector_frequency(const struct collector_type *type, enum sampling_mode mode,
			     uint32_t asked)
{
	if (mode == SAMPLE_NOTHING)
		return 0;
	return asked
		       ?: mode == SAMPLE_CPU_TIME ? type->default_cpu_frequency
						  : DEFAULT_WALL_FREQUENCY;
}

static struct collector *open_type(const struct collector_type *type,
				   const struct sampling_options *options, GError **error)
{
	uint32_t frequency = collector_frequency(type, options->mode, options->frequency);
	struct collector *collector = type->open(options, frequency, error);
	if (collector)
		*collector = (struct collector){ type, frequency };
	return collector;
}

static void add_reason(GString *reasons, const struct collector_type *type, const char *message)
{
	int cause = (int)strcspn(message, "\n");
	if (cause > 0 && message[cause - 1] == '.')
		cause--;
	g_string_append_printf(reasons, "%s%s: %.*s", reasons->len ? "; " : "", type->name, cause,
			       message);
}

bool collector_stops_threads(const struct collector_type *type)
{
	return type == &ptrace_collector_type;
}

bool collector_error_asks_for_stops(const GError *error)
{
	return g_error_matches(error, COLLECTOR_ERROR, ONLY_STOPS_WORK);
}

/* @last_cure is that of the collector that needs the fewest rights. */
static void refuse(const struct sampling_options *options, GString *reasons, const char *last_cure,
		   GError **error)
{
	/* Stops would not help, and the last collector has said what the events need. */
	if (options->kernel_events) {
		collector_set_error(error, "no collector can record these events (%s).%s",
				    reasons->str, last_cure);
		return;
	}
	const char *cure =
		strstr(last_cure, "ulimit") ? last_cure
		: options->scope.kind == SCOPE_CGROUP
			? "\nRun with sudo, or start the service: sudo systemctl enable --now profd"
			: "\nRun with sudo; in a container, grant CAP_PERFMON."
			  "\nOr start the service: sudo systemctl enable --now profd"
			  "\nOr allow perf events: sudo sysctl kernel.perf_event_paranoid=2";
	g_autoptr(GError) failure = NULL;
	/* Opening it does not touch the target. */
	g_autoptr(collector) trial = open_type(&ptrace_collector_type, options, &failure);
	if (trial) {
		g_set_error(error, COLLECTOR_ERROR, ONLY_STOPS_WORK,
			    "no collector works without stopping threads (%s).%s\n"
			    "Or allow stops, which can cut a long read or write short: "
			    "--collector ptrace",
			    reasons->str, cure);
		return;
	}
	add_reason(reasons, &ptrace_collector_type, failure->message);
	collector_set_error(error, "no collector works (%s).%s", reasons->str, cure);
}

static struct collector *open_best(const struct sampling_options *options, char **passed_over,
				   GError **error)
{
	g_autoptr(GString) reasons = g_string_new(NULL);
	g_autoptr(GString) cure = g_string_new(NULL);
	for (const struct collector_type *const *type = collector_types; *type; type++) {
		if (collector_stops_threads(*type))
			continue;
		const char *danger = (*type)->danger ? (*type)->danger() : NULL;
		g_autoptr(GError) failure = NULL;
		struct collector *collector = danger ? NULL : open_type(*type, options, &failure);
		if (collector) {
			*passed_over = reasons->len ? g_strdup(reasons->str) : NULL;
			return collector;
		}
		const char *message = danger ? danger : failure->message;
		add_reason(reasons, *type, message);
		g_string_assign(cure, strchrnul(message, '\n'));
	}
	refuse(options, reasons, cure->str, error);
	return NULL;
}

struct collector *collector_open(const struct collector_type *type,
				 const struct sampling_options *options, char **passed_over,
				 GError **error)
{
	*passed_over = NULL;
	if (options->mode == SAMPLE_NOTHING && !options->kernel_events)
		type = &none_collector_type;
	if (!type)
		return open_best(options, passed_over, error);
	struct collector *collector = open_type(type, options, error);
	if (!collector)
		g_prefix_error(error, "the %s collector cannot start: ", type->name);
	return collector;
}

void collector_free(struct collector *collector)
{
	collector->type->free(collector);
}

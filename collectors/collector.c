/* The table of collectors, and the choice among them. */
#include "collectors/collector.h"

#include "collectors/bpf/bpf_collector.h"
#include "collectors/failure.h"
#include "collectors/perf/none_collector.h"
#include "collectors/perf/perf_collector.h"
#include "collectors/ptrace/ptrace_collector.h"

#define DEFAULT_WALL_FREQUENCY 99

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

static struct collector *open_best(const struct sampling_options *options, char **passed_over,
				   GError **error)
{
	g_autoptr(GString) reasons = g_string_new(NULL);
	g_autofree char *cure = NULL;
	for (const struct collector_type *const *type = collector_types; *type; type++) {
		const char *danger = (*type)->danger ? (*type)->danger() : NULL;
		g_autoptr(GError) failure = NULL;
		struct collector *collector = danger ? NULL : open_type(*type, options, &failure);
		if (collector) {
			*passed_over = reasons->len ? g_strdup(reasons->str) : NULL;
			return collector;
		}
		const char *message = danger ? danger : failure->message;
		add_reason(reasons, *type, message);
		g_free(cure);
		cure = g_strdup(message + strcspn(message, "\n"));
	}
	collector_set_error(error, "no collector works (%s).%s", reasons->str, cure);
	return NULL;
}

struct collector *collector_open(const struct collector_type *type,
				 const struct sampling_options *options, char **passed_over,
				 GError **error)
{
	*passed_over = NULL;
	if (options->mode == SAMPLE_NOTHING)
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

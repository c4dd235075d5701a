/* The default is pprof's own: the type that the file names, or else its last. */
#include "analysis/import/pprof_measure.h"

#include <string.h>

#include "base/clock.h"
#include "base/text/values.h"

#define MOST_TYPES 256

static const struct unit {
	/* Each has a space on each side. The longer ones may also be plural. */
	const char *names;
	enum metric_unit unit;
	uint64_t factor;
} units[] = {
	{ " ns nanosecond ", UNIT_TIME, 1 },
	{ " us μs µs microsecond ", UNIT_TIME, MICROSECOND },
	{ " ms millisecond ", UNIT_TIME, MILLISECOND },
	{ " s sec second ", UNIT_TIME, SECOND },
	{ " min minute ", UNIT_TIME, 60 * SECOND },
	{ " hr hour ", UNIT_TIME, 3600 * SECOND },
	{ " b byte ", UNIT_BYTES, 1 },
	{ " kb kbyte kilobyte ", UNIT_BYTES, 1 << 10 },
	{ " mb mbyte megabyte ", UNIT_BYTES, 1 << 20 },
	{ " gb gbyte gigabyte ", UNIT_BYTES, 1 << 30 },
};

/* Any other unit is counted, under its own name. */
static struct unit find_unit(const char *name)
{
	g_autofree char *lower = g_ascii_strdown(name, -1);
	int length = (int)strlen(lower);
	g_autofree char *word = g_strdup_printf(" %s ", lower);
	g_autofree char *singular =
		g_strdup_printf(" %.*s ", length - (length > 2 && lower[length - 1] == 's'), lower);
	for (size_t i = 0; !strchr(lower, ' ') && i < G_N_ELEMENTS(units); i++)
		if (strstr(units[i].names, word) || strstr(units[i].names, singular))
			return units[i];
	return (struct unit){ NULL, UNIT_COUNT, 1 };
}

struct sample_type {
	char name[FOREIGN_NAME_SIZE], unit[FOREIGN_NAME_SIZE];
};

static void read_name(struct pprof_index *index, int64_t id, const char *otherwise, char *name)
{
	g_autofree char *text = pprof_index_text(index, id);
	measure_set_name(name, *text ? text : otherwise);
}

static struct sample_type read_type(struct pprof_index *index, const Pprof__Measure *measure)
{
	struct sample_type type;
	read_name(index, measure->name, "value", type.name);
	read_name(index, measure->unit, "count", type.unit);
	return type;
}

static int find_type(const struct sample_type *types, int count, const char *name)
{
	for (int i = 0; i < count; i++)
		if (g_ascii_strcasecmp(types[i].name, name) == 0)
			return i;
	return -1;
}

static char *list_types(const struct sample_type *types, int count, int left_out)
{
	GString *list = g_string_new(NULL);
	for (int i = 0; i < count; i++)
		if (i != left_out)
			g_string_append_printf(list, "%s%s", list->len ? ", " : "", types[i].name);
	return g_string_free(list, FALSE);
}

/* A period tells a sample's weight only if it measures the same: for a heap it is bytes. */
static uint64_t find_period(struct pprof_index *index, enum metric_unit wanted)
{
	const Pprof__Profile *rest = index->rest;
	if (!rest->period_measure || rest->period <= 0 || wanted == UNIT_COUNT)
		return 0;
	struct unit unit = find_unit(read_type(index, rest->period_measure).unit);
	return unit.unit == wanted
		       ? MIN((uint64_t)rest->period, PROFILE_MAX_SUM / unit.factor) * unit.factor
		       : 0;
}

gboolean pprof_choose_measure(struct conversion *conversion, struct pprof_index *index,
			      struct pprof_choice *choice, GError **error)
{
	const Pprof__Profile *rest = index->rest;
	if (!rest->n_measures || rest->n_measures > MOST_TYPES) {
		index->fault = "it has no sample type, or more than the limit of 256";
		return FALSE;
	}
	int count = (int)rest->n_measures;
	g_autofree struct sample_type *types = g_new(struct sample_type, count);
	for (int i = 0; i < count; i++)
		types[i] = read_type(index, rest->measures[i]);
	char usual[FOREIGN_NAME_SIZE];
	read_name(index, rest->default_measure, "", usual);
	if (index->fault)
		return FALSE;
	int chosen = find_type(types, count, conversion->wanted_type ?: usual);
	if (chosen < 0 && conversion->wanted_type) {
		g_autofree char *all = list_types(types, count, -1);
		return usage_fail(error,
				  "%s has no sample type \"%s\".\nGive --sample-type one of: %s.",
				  conversion->name, conversion->wanted_type, all);
	}
	chosen = chosen < 0 ? count - 1 : chosen;

	/* Types come in pairs, as samples and cpu, or inuse_objects and inuse_space. */
	struct unit unit = find_unit(types[chosen].unit);
	bool has_count = chosen > 0 && !g_str_equal(types[chosen].unit, "count") &&
			 g_str_equal(types[chosen - 1].unit, "count");
	*choice = (struct pprof_choice){ chosen, has_count ? chosen - 1 : -1, unit.factor };
	struct foreign_measure *measure = conversion->measure;
	*measure = (struct foreign_measure){ .format = "pprof",
					     .unit = unit.unit,
					     .period = find_period(index, unit.unit) };
	g_strlcpy(measure->type, types[chosen].name, sizeof(measure->type));
	g_strlcpy(measure->unit_name, types[chosen].unit, sizeof(measure->unit_name));
	g_strlcpy(measure->counted, has_count ? types[chosen - 1].name : "",
		  sizeof(measure->counted));
	g_autofree char *others = list_types(types, count, chosen);
	if (g_strlcpy(measure->other_types, others, sizeof(measure->other_types)) >=
	    sizeof(measure->other_types))
		*strrchr(measure->other_types, ',') = '\0';
	return TRUE;
}

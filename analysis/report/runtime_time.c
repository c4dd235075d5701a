/* Shows the sums of profile/runtime_time.h. */
#include "analysis/report/runtime_time.h"

#include "analysis/profile/runtime_time.h"
#include "analysis/report/json_fields.h"
#include "base/text/figures.h"
#include "base/text/wrap.h"

#define LEAST_SHARE 0.01

static const struct {
	const char *key, *label, *place;
} works[WORK_COUNT] = {
	[WORK_COLLECTION] = { "garbage_collection", "GC", GARBAGE_COLLECTION_NAME },
	[WORK_COMPILATION] = { "compilation", "Compiler", COMPILATION_NAME },
	[WORK_VM_OPERATION] = { "vm_operation", "VM", VM_OPERATION_NAME },
	[WORK_BYTECODE] = { "bytecode", "Bytecode", "functions that ran uncompiled" },
};

void runtime_time_print(const struct profile *profile, FILE *to)
{
	if (!metric_is_samples(profile->metric))
		return;
	struct runtime_time time = sum_runtime_time(profile);
	for (int i = 0; i < WORK_COUNT; i++)
		if (time.parts[i] && time.parts[i] >= LEAST_SHARE * (double)time.running)
			field_print(to, works[i].label, "%s of the CPU time (%s) is in %s",
				    figure_share(time.parts[i], time.running).text,
				    figure_time(time.parts[i]).text, works[i].place);
}

void runtime_time_add_json(json_object *report, const struct profile *profile)
{
	set_share(report, "guessed_share", sum_guessed_weight(profile).all, profile->total.weight);
	struct runtime_time time = sum_runtime_time(profile);
	json_object *shares = set_child(report, "runtime_shares", json_object_new_object());
	for (int i = 0; i < WORK_COUNT; i++)
		set_share(shares, works[i].key, time.parts[i], time.running);
}

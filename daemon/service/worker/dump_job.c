/* A dump in a worker, which lacks the right to trace: all threads come from wall-clock samples. */
#include "daemon/control/wire.h"
#include "daemon/service/worker/worker.h"
#include "daemon/snapshot/dump.h"
#include "daemon/snapshot/report_fields.h"

#define DUMP_FREQUENCY 499

gboolean dump_job_run(const Profd__Worker__Job *job, GError **error)
{
	const Profd__V1__Dump *ask = job->dump;
	g_autofree char **folders = message_list(ask->symbol_folders, ask->n_symbol_folders);
	struct dump_options options = { .pid = (pid_t)ask->pid,
					.naming = { .symbol_folders = (const char *const *)folders,
						    .leave_out_inlined = ask->no_inline },
					.is_private = ask->is_private,
					.reads_tasks = ask->tasks };
	options.sampling = &(struct sampling_options){
		.scope = { .pids = &options.pid,
			   .pid_count = 1,
			   .is_for_owner = job->is_for_owner,
			   .owner = job->owner },
		.mode = SAMPLE_WALL_TIME,
		.frequency = DUMP_FREQUENCY,
		.max_depth = LARGEST_MAX_DEPTH,
		.keeps_registers = true,
		.is_for_snapshot = true,
	};
	g_autoptr(GError) failure = NULL;
	options.sampler = worker_open_collector(job, options.sampling, &options.naming, &failure);
	g_autoptr(json_object) dump = options.sampler ? dump_take(&options, &failure) : NULL;
	if (options.sampler && !dump) {
		failure->domain = REFUSAL;
		failure->code = REASON(NOT_FOUND);
	}
	Profd__V1__Reply reply = PROFD__V1__REPLY__INIT;
	reply.dump = (char *)json_object_to_json_string_ext(dump, JSON_C_TO_STRING_PLAIN);
	worker_send_reply(dump ? wire_pack(&reply.base) : wire_pack_refusal(failure));
	return TRUE;
}

/* The naming thread, and the queues between it and the thread that asks. */
#include "stacks/symbols/namer.h"

#include "base/quiet_thread.h"
#include "stacks/runtimes/managed/function.h"
#include "stacks/symbols/frame_resolver.h"
#include "stacks/symbols/jit_names.h"

#define POOL_BLOCK_SIZE (32 << 10)

struct namer {
	struct naming_options options;
	pthread_t thread;
	struct downloader *downloader;
	/* The naming thread's, and freed only once the answers are. */
	GStringChunk *texts;
	/* Of struct naming_job, and of struct answers. */
	GAsyncQueue *jobs, *ready;
	atomic_bool is_stopping;

	/* The rest is the asking thread's. */
	struct name_receiver receiver;
	struct jit_names *jit_names;
	/* Of struct question. The second has all since the reset whose code is the kernel's. */
	GArray *asked, *kernel_frames;
	/* The images of namer_leave_out_inlined(). */
	GPtrArray *plain_images;
	uint32_t resets;
	/* The questions and downloads whose answers have not been delivered. */
	size_t unfinished;
};

static void job_free(void *data)
{
	struct naming_job *job = data;
	g_clear_pointer(&job->questions, g_array_unref);
	g_free(job->kernel_name);
	g_free(job->debug_file);
	g_free(job->alternate);
	g_free(job->problem);
	g_free(job);
}

static void answer_clear(void *answer)
{
	g_free(((struct name_answer *)answer)->lines);
}

static struct answers *answers_new(size_t finished)
{
	struct answers *answers = g_new(struct answers, 1);
	*answers = (struct answers){ .names = g_array_new(FALSE, FALSE, sizeof(struct name_answer)),
				     .notes = g_ptr_array_new(),
				     .finished = finished };
	g_array_set_clear_func(answers->names, answer_clear);
	return answers;
}

static void answers_free(void *data)
{
	struct answers *answers = data;
	g_array_unref(answers->names);
	g_ptr_array_unref(answers->notes);
	g_free(answers);
}

static int64_t image_order(const struct question *question)
{
	return question->frame.image ? image_facts(question->frame.image)->index : INT64_C(-1);
}

static int compare_images(const void *a, const void *b)
{
	return (image_order(a) > image_order(b)) - (image_order(a) < image_order(b));
}

static void answer_by_image(struct namer *namer, struct frame_resolver *resolver, GArray *batch)
{
	g_array_sort(batch, compare_images);
	const struct question *questions = (struct question *)batch->data;
	for (size_t first = 0, end; first < batch->len && !namer->is_stopping; first = end) {
		for (end = first + 1; end < batch->len; end++)
			if (questions[end].frame.image != questions[first].frame.image)
				break;
		struct answers *answers = answers_new(end - first);
		frame_resolver_answer(resolver, questions + first, end - first, answers);
		g_async_queue_push(namer->ready, answers);
	}
}

static void *run(void *data)
{
	struct namer *namer = data;
	g_autoptr(demangler) demangler = demangler_new();
	struct name_pool pool = { namer->texts, demangler };
	g_autoptr(frame_resolver) resolver = frame_resolver_new(&(struct resolver_setup){
		&namer->options, &pool, namer->downloader, &namer->is_stopping });
	while (!namer->is_stopping) {
		struct naming_job *job = g_async_queue_pop(namer->jobs);
		if (job->kernel_name) {
			struct answers *answers = answers_new(job->questions->len);
			frame_resolver_take_kernel_name(resolver, job, answers);
			g_async_queue_push(namer->ready, answers);
		} else if (job->questions) {
			answer_by_image(namer, resolver, job->questions);
		} else if (!namer->is_stopping) {
			struct answers *answers = answers_new(1);
			frame_resolver_take_download(resolver, job, answers);
			g_async_queue_push(namer->ready, answers);
		}
		job_free(job);
	}
	return NULL;
}

struct namer *namer_new(const struct naming_options *options, struct jit_store *jit,
			struct name_receiver receiver)
{
	struct namer *namer = g_new0(struct namer, 1);
	namer->options = *options;
	namer->options.symbol_folders =
		(const char *const *)g_strdupv((char **)options->symbol_folders);
	namer->texts = g_string_chunk_new(POOL_BLOCK_SIZE);
	namer->jobs = g_async_queue_new_full(job_free);
	namer->ready = g_async_queue_new_full(answers_free);
	namer->receiver = receiver;
	namer->plain_images = g_ptr_array_new();
	namer->kernel_frames = g_array_new(FALSE, FALSE, sizeof(struct question));
	namer->jit_names = jit_names_new(jit, receiver);
	namer->downloader = downloader_new(namer->jobs);
	namer->thread = quiet_thread_start("profd-names", run, namer);
	return namer;
}

void namer_free(struct namer *namer)
{
	namer->is_stopping = true;
	/* Wakes the thread. */
	g_async_queue_push(namer->jobs, g_new0(struct naming_job, 1));
	pthread_join(namer->thread, NULL);
	downloader_free(namer->downloader);

	jit_names_free(namer->jit_names);
	g_async_queue_unref(namer->ready);
	g_async_queue_unref(namer->jobs);
	g_clear_pointer(&namer->asked, g_array_unref);
	g_array_unref(namer->kernel_frames);
	g_ptr_array_unref(namer->plain_images);
	g_string_chunk_free(namer->texts);
	g_strfreev((char **)namer->options.symbol_folders);
	g_free(namer);
}

void namer_leave_out_inlined(struct namer *namer, struct image *image)
{
	if (!g_ptr_array_find(namer->plain_images, image, NULL))
		g_ptr_array_add(namer->plain_images, image);
}

static uint32_t traits_of(const struct managed_function *function)
{
	if (function->facts.is_stub)
		return TRAIT_STUB;
	if (function->facts.is_compiled)
		return TRAIT_COMPILED;
	bool is_marker = !function->name.file && *function->name.function == '[';
	return function->reader->engine && !is_marker ? TRAIT_BYTECODE : 0;
}

static void name_interpreted(struct namer *namer, uint32_t frame_id, const struct frame *frame)
{
	const struct managed_function *function = frame->function;
	uint32_t count = namer->options.leave_out_inlined ? 0 : function->inlined_count;
	struct source_line *lines = g_newa(struct source_line, count + 1);
	for (uint32_t i = 0; i < count; i++)
		lines[i] = function->inlined[i];
	lines[count] = function->name;
	lines[count].line = frame->line;
	for (uint32_t i = 0; i <= count; i++)
		lines[i].traits = traits_of(function);
	/* The function that holds the inlined ones is certain. */
	if (function->facts.is_guess && !namer->options.leave_out_inlined)
		lines[0].traits |= TRAIT_GUESS;
	struct name_answer answer = { frame_id, function->source, count + 1, lines,
				      .is_managed = function->name.file != NULL };
	namer->receiver.take_name(namer->receiver.data, &answer);
}

void namer_ask(struct namer *namer, uint32_t frame_id, const struct frame *frame)
{
	if (frame->kind == FRAME_INTERPRETED) {
		name_interpreted(namer, frame_id, frame);
		return;
	}
	if (frame->code && jit_names_add(namer->jit_names, frame_id, frame))
		return;
	struct question question = { frame_id, *frame, .resets = namer->resets };
	question.leaves_out_inlined = g_ptr_array_find(namer->plain_images, frame->image, NULL);
	namer->asked = namer->asked ?: g_array_new(FALSE, FALSE, sizeof(question));
	g_array_append_val(namer->asked, question);
	namer->unfinished++;
	if (frame->kind == FRAME_KERNEL)
		g_array_append_val(namer->kernel_frames, question);
}

static void send_questions(struct namer *namer)
{
	struct naming_job job = { .questions = g_steal_pointer(&namer->asked) };
	if (job.questions)
		g_async_queue_push(namer->jobs, g_memdup2(&job, sizeof(job)));
}

bool namer_end_kernel_code(struct namer *namer, uint64_t start, uint64_t size, const char *name)
{
	g_autoptr(GArray) ended = g_array_new(FALSE, FALSE, sizeof(struct question));
	for (guint i = namer->kernel_frames->len; i-- > 0;) {
		struct question *question =
			&g_array_index(namer->kernel_frames, struct question, i);
		if (question->frame.offset - start >= size)
			continue;
		g_array_append_val(ended, *question);
		g_array_remove_index_fast(namer->kernel_frames, i);
	}
	if (!ended->len || !name)
		return ended->len;
	/* The last name of a frame holds. */
	send_questions(namer);
	namer->unfinished += ended->len;
	struct naming_job job = { .questions = g_steal_pointer(&ended),
				  .kernel_name = g_strdup(name) };
	g_async_queue_push(namer->jobs, g_memdup2(&job, sizeof(job)));
	return true;
}

static void deliver(struct namer *namer, const struct answers *answers)
{
	const struct name_receiver *receiver = &namer->receiver;
	for (guint i = 0; i < answers->names->len; i++)
		receiver->take_name(receiver->data,
				    &g_array_index(answers->names, struct name_answer, i));
	for (guint i = 0; i < answers->notes->len; i++)
		receiver->take_note(receiver->data, answers->notes->pdata[i]);
	namer->unfinished += answers->downloads;
	namer->unfinished -= answers->finished;
}

bool namer_deliver(struct namer *namer, int64_t timeout_us)
{
	send_questions(namer);
	jit_names_catch_up(namer->jit_names);
	/* GLib adds the time to what is left, which must not overflow. */
	int64_t deadline = g_get_monotonic_time() + MIN(timeout_us, INT64_MAX / 2);
	while (namer->unfinished) {
		int64_t left = deadline - g_get_monotonic_time();
		struct answers *answers = left > 0 ? g_async_queue_timeout_pop(namer->ready, left)
						   : g_async_queue_try_pop(namer->ready);
		if (!answers)
			return false;
		deliver(namer, answers);
		answers_free(answers);
	}
	return true;
}

bool namer_awaits_runtime(const struct namer *namer)
{
	return jit_names_await_snapshot(namer->jit_names);
}

void namer_reset(struct namer *namer)
{
	namer->resets++;
	g_array_set_size(namer->kernel_frames, 0);
	jit_names_reset(namer->jit_names);
}

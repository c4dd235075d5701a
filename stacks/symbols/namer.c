/* The naming thread, and the queues between it and the thread that asks. */
#include "stacks/symbols/namer.h"

#include "base/quiet_thread.h"
#include "stacks/symbols/frame_resolver.h"

#define POOL_BLOCK_SIZE (32 << 10)

struct namer {
	uint32_t resets;
	struct naming_options options;
	pthread_t thread;
	struct downloader *downloader;
	/* The naming thread's, and freed only once the answers are. */
	GStringChunk *texts;
	/* The asking thread's. */
	GArray *asked;
	atomic_bool is_stopping;

	/* Guards all below. */
	GMutex lock;
	GCond has_work, is_idle;
	GArray *handed, *downloaded;
	struct answers ready;
	/* The questions and downloads whose answers are not ready. */
	size_t unfinished;
};

static struct answers answers_new(void)
{
	return (struct answers){ .answers = g_array_new(FALSE, FALSE, sizeof(struct answer)),
				 .lines = g_array_new(FALSE, FALSE, sizeof(struct source_line)),
				 .notes = g_ptr_array_new() };
}

static void answers_clear(struct answers *answers)
{
	g_array_unref(answers->answers);
	g_array_unref(answers->lines);
	g_ptr_array_unref(answers->notes);
}

static GArray *questions_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct question));
}

static GArray *downloads_new(void)
{
	GArray *downloads = g_array_new(FALSE, FALSE, sizeof(struct download));
	g_array_set_clear_func(downloads, (GDestroyNotify)download_clear);
	return downloads;
}

/* Takes @answers, which settle @finished questions or downloads. */
static void publish(struct namer *namer, struct answers *answers, size_t finished)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&namer->lock);
	g_array_append_vals(namer->ready.answers, answers->answers->data, answers->answers->len);
	g_array_append_vals(namer->ready.lines, answers->lines->data, answers->lines->len);
	g_ptr_array_extend(namer->ready.notes, answers->notes, NULL, NULL);
	namer->unfinished += answers->downloads;
	namer->unfinished -= finished;
	if (!namer->unfinished)
		g_cond_signal(&namer->is_idle);
	answers_clear(answers);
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
		struct answers answers = answers_new();
		frame_resolver_answer(resolver, questions + first, end - first, &answers);
		publish(namer, &answers, end - first);
	}
}

static bool take_work(struct namer *namer, GArray **questions, GArray **downloads)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&namer->lock);
	while (!namer->is_stopping && !namer->handed->len && !namer->downloaded->len)
		g_cond_wait(&namer->has_work, &namer->lock);
	*questions = namer->handed;
	*downloads = namer->downloaded;
	namer->handed = questions_new();
	namer->downloaded = downloads_new();
	return !namer->is_stopping;
}

static void *run(void *data)
{
	struct namer *namer = data;
	g_autoptr(demangler) demangler = demangler_new();
	struct name_pool pool = { namer->texts, demangler };
	g_autoptr(frame_resolver) resolver = frame_resolver_new(&(struct resolver_setup){
		&namer->options, &pool, namer->downloader, &namer->is_stopping });
	for (;;) {
		g_autoptr(GArray) questions = NULL;
		g_autoptr(GArray) downloads = NULL;
		if (!take_work(namer, &questions, &downloads))
			return NULL;
		answer_by_image(namer, resolver, questions);
		for (guint i = 0; i < downloads->len && !namer->is_stopping; i++) {
			struct answers answers = answers_new();
			frame_resolver_take_download(
				resolver, &g_array_index(downloads, struct download, i), &answers);
			publish(namer, &answers, 1);
		}
	}
}

static void queue_download(const struct download *download, void *data)
{
	struct namer *namer = data;
	G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&namer->lock);
	g_array_append_vals(namer->downloaded, download, 1);
	g_cond_signal(&namer->has_work);
}

struct namer *namer_new(const struct naming_options *options)
{
	struct namer *namer = g_new0(struct namer, 1);
	namer->options = *options;
	namer->options.symbol_folders =
		(const char *const *)g_strdupv((char **)options->symbol_folders);
	namer->texts = g_string_chunk_new(POOL_BLOCK_SIZE);
	namer->asked = questions_new();
	namer->handed = questions_new();
	namer->downloaded = downloads_new();
	namer->ready = answers_new();
	g_mutex_init(&namer->lock);
	g_cond_init(&namer->has_work);
	g_cond_init(&namer->is_idle);
	namer->downloader = downloader_new(queue_download, namer);
	namer->thread = quiet_thread_start("profd-names", run, namer);
	return namer;
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;
	g_mutex_lock(&namer->lock);
	namer->is_stopping = true;
	g_cond_signal(&namer->has_work);
	g_mutex_unlock(&namer->lock);
	pthread_join(namer->thread, NULL);
	downloader_free(namer->downloader);

	g_cond_clear(&namer->is_idle);
	g_cond_clear(&namer->has_work);
	g_mutex_clear(&namer->lock);
	answers_clear(&namer->ready);
	g_array_unref(namer->downloaded);
	g_array_unref(namer->handed);
	g_array_unref(namer->asked);
	g_string_chunk_free(namer->texts);
	g_strfreev((char **)namer->options.symbol_folders);
	g_free(namer);
}

void namer_ask(struct namer *namer, uint32_t frame_id, const struct frame *frame)
{
	struct question question = { frame_id, *frame, namer->resets };
	g_array_append_val(namer->asked, question);
}

static void write_answers(const struct answers *answers, void *stream)
{
	const struct source_line *lines = (struct source_line *)answers->lines->data;
	for (guint i = 0; i < answers->answers->len; i++) {
		const struct answer *answer = &g_array_index(answers->answers, struct answer, i);
		stream_name_frame(stream, answer->frame_id, answer->source, lines, answer->count);
		lines += answer->count;
	}
	for (guint i = 0; i < answers->notes->len; i++)
		stream_add_note(stream, answers->notes->pdata[i]);
}

void namer_exchange(struct namer *namer, struct stream_writer *stream)
{
	namer_exchange_with(namer, write_answers, stream);
}

void namer_exchange_with(struct namer *namer, answers_handler *handler, void *data)
{
	g_mutex_lock(&namer->lock);
	if (namer->asked->len) {
		g_array_append_vals(namer->handed, namer->asked->data, namer->asked->len);
		namer->unfinished += namer->asked->len;
		g_cond_signal(&namer->has_work);
	}
	struct answers ready = namer->ready;
	namer->ready = answers_new();
	g_mutex_unlock(&namer->lock);

	g_array_set_size(namer->asked, 0);
	handler(&ready, data);
	answers_clear(&ready);
}

bool namer_wait(struct namer *namer, int64_t timeout_us)
{
	int64_t now = g_get_monotonic_time();
	int64_t deadline = now + MIN(timeout_us, INT64_MAX - now);
	G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&namer->lock);
	while (namer->unfinished && g_cond_wait_until(&namer->is_idle, &namer->lock, deadline))
		continue;
	return !namer->unfinished;
}

void namer_count_reset(struct namer *namer)
{
	namer->resets++;
}

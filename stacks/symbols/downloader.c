/* Drives libdebuginfod. It is loaded at the first request, because it brings in curl and TLS. */
#include "stacks/symbols/downloader.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/quiet_thread.h"
#include "stacks/target/image/debug_file.h"
#include "stacks/target/image/safe_open.h"

#define LIBRARY_NAME "libdebuginfod.so.1"
/* A transfer that moves notices the end at once; one that hangs is left behind. */
#define FAREWELL (100 * MILLISECOND)

struct request {
	/* Of size 0 in the request that ends the thread. */
	struct build_id build_id;
	void *subject;
};

/* Shared by its owner and its thread, and freed by the later of them. */
struct downloader {
	GAsyncQueue *requests, *jobs;
	bool has_thread;
	pthread_t thread;
	atomic_bool is_ended;
};

struct library {
	debuginfod_client *client;
	typeof(debuginfod_find_debuginfo) *find;
	typeof(debuginfod_find_source) *find_source;
	typeof(debuginfod_end) *end;
};

static int is_ended(debuginfod_client *client, long done, long total)
{
	/* The callback gets nothing but the client, so it has to look up even this. */
	void *handle = dlopen(LIBRARY_NAME, RTLD_LAZY | RTLD_NOLOAD);
	typeof(debuginfod_get_user_data) *get_data = dlsym(handle, "debuginfod_get_user_data");
	return ((struct downloader *)get_data(client))->is_ended;
}

static void load_library(struct library *library, const char *finder, struct downloader *downloader)
{
	void *handle = dlopen(LIBRARY_NAME, RTLD_LAZY);
	if (!handle)
		return;
	typeof(debuginfod_begin) *begin = dlsym(handle, "debuginfod_begin");
	typeof(debuginfod_set_progressfn) *watch = dlsym(handle, "debuginfod_set_progressfn");
	typeof(debuginfod_set_user_data) *set_data = dlsym(handle, "debuginfod_set_user_data");
	library->find = dlsym(handle, finder);
	library->find_source = dlsym(handle, "debuginfod_find_source");
	library->end = dlsym(handle, "debuginfod_end");
	library->client = begin();
	if (!library->client || !downloader)
		return;
	set_data(library->client, downloader);
	watch(library->client, is_ended);
}

/* The library's own kind of file, unless a @source is named. */
static char *fetch(const struct library *library, const struct build_id *id, const char *source,
		   char **problem)
{
	if (!library->client) {
		*problem = g_strdup("cannot download debug files without libdebuginfod.\n"
				    "Install libdebuginfod1, or unset DEBUGINFOD_URLS.");
		return NULL;
	}
	char *path = NULL;
	int fd = source ? library->find_source(library->client, id->bytes, id->size, source, &path)
			: library->find(library->client, id->bytes, id->size, &path);
	if (fd >= 0)
		close(fd);
	else if (fd != -ENOENT)
		*problem = g_strdup_printf("cannot download debug files: %s.\n"
					   "Check the servers in DEBUGINFOD_URLS, or unset it.",
					   g_strerror(-fd));
	return fd >= 0 ? path : NULL;
}

static struct naming_job serve(const struct library *library, const struct request *request)
{
	struct naming_job download = { .subject = request->subject };
	download.debug_file = fetch(library, &request->build_id, NULL, &download.problem);
	g_autoptr(elf_file) file =
		download.debug_file ? elf_file_open(OWN_ROOT, download.debug_file) : NULL;
	if (!file || !build_id_equal(&file->build_id, &request->build_id)) {
		g_clear_pointer(&download.debug_file, g_free);
		return download;
	}
	g_autofree char *link = NULL;
	struct build_id alternate_id;
	if (debug_file_read_alternate_link(file, &link, &alternate_id))
		download.alternate = fetch(library, &alternate_id, NULL, &download.problem);
	return download;
}

static void clear_downloader(void *data)
{
	struct downloader *downloader = data;
	g_async_queue_unref(downloader->requests);
	g_async_queue_unref(downloader->jobs);
}

static void *run(void *data)
{
	struct downloader *downloader = data;
	struct library library = { 0 };
	load_library(&library, "debuginfod_find_debuginfo", downloader);
	for (;;) {
		g_autofree struct request *request = g_async_queue_pop(downloader->requests);
		if (!request->build_id.size)
			break;
		struct naming_job job = serve(&library, request);
		g_async_queue_push(downloader->jobs, g_memdup2(&job, sizeof(job)));
	}
	if (library.client)
		library.end(library.client);
	g_atomic_rc_box_release_full(downloader, clear_downloader);
	return NULL;
}

static bool has_servers(void)
{
	const char *urls = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
	return urls && urls[strspn(urls, " ")];
}

static char *fetch_now(const struct build_id *build_id, const char *source, char **problem)
{
	if (!has_servers())
		return NULL;
	struct library library = { 0 };
	load_library(&library, "debuginfod_find_executable", NULL);
	char *path = fetch(&library, build_id, source, problem);
	if (library.client)
		library.end(library.client);
	return path;
}

char *downloader_fetch_file(const struct build_id *build_id, char **problem)
{
	return fetch_now(build_id, NULL, problem);
}

char *downloader_fetch_source(const struct build_id *build_id, const char *path, char **problem)
{
	return fetch_now(build_id, path, problem);
}

struct naming_job downloader_fetch_debug_files(const struct build_id *build_id)
{
	if (!has_servers())
		return (struct naming_job){ 0 };
	struct library library = { 0 };
	load_library(&library, "debuginfod_find_debuginfo", NULL);
	struct naming_job download = serve(&library, &(struct request){ .build_id = *build_id });
	if (library.client)
		library.end(library.client);
	return download;
}

struct downloader *downloader_new(GAsyncQueue *jobs)
{
	if (!has_servers())
		return NULL;
	struct downloader *downloader = g_atomic_rc_box_new0(struct downloader);
	downloader->requests = g_async_queue_new_full(g_free);
	downloader->jobs = g_async_queue_ref(jobs);
	return downloader;
}

void downloader_free(struct downloader *downloader)
{
	if (!downloader)
		return;
	downloader->is_ended = true;
	if (downloader->has_thread) {
		g_async_queue_push_front(downloader->requests, g_new0(struct request, 1));
		struct timespec deadline = clock_timespec(clock_read(CLOCK_REALTIME) + FAREWELL);
		if (pthread_timedjoin_np(downloader->thread, NULL, &deadline) != 0)
			pthread_detach(downloader->thread);
	}
	g_atomic_rc_box_release_full(downloader, clear_downloader);
}

void downloader_ask(struct downloader *downloader, const struct build_id *build_id, void *subject)
{
	struct request request = { *build_id, subject };
	g_async_queue_push(downloader->requests, g_memdup2(&request, sizeof(request)));
	if (!downloader->has_thread)
		downloader->thread = quiet_thread_start("profd-download", run,
							g_atomic_rc_box_acquire(downloader));
	downloader->has_thread = true;
}

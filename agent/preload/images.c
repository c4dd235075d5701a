/* The loading and unloading of shared objects. An image's handle is its program headers' address.
 */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#include "agent/preload/allocator_code.h"
#include "agent/preload/loader_list.h"
#include "agent/preload/start.h"
#include "agent/python/events.h"
#include "agent/python/interpreter.h"
#include "agent/wrappers/next.h"

#define IMAGE_LIMIT 8192

/* In the loader's order. Only callbacks of dl_iterate_phdr() use these, under the loader's lock. */
static uintptr_t images[IMAGE_LIMIT];
static size_t image_count;
static unsigned long long known_changes;

/* The loader appends to its list, so one pass finds both the new and the vanished. */
struct comparison {
	size_t kept, next, old_count;
};

static void drop_image(uintptr_t image)
{
	interpreter_on_unload(image);
	PROFD_RAISE(image_unloaded, image);
}

static int compare_image(struct dl_phdr_info *info, size_t size, void *data)
{
	struct comparison *comparison = data;
	uintptr_t image = (uintptr_t)info->dlpi_phdr;
	while (comparison->next < comparison->old_count && images[comparison->next] != image)
		drop_image(images[comparison->next++]);
	if (comparison->kept == IMAGE_LIMIT)
		return 1;
	if (comparison->next < comparison->old_count) {
		comparison->next++;
	} else {
		PROFD_RAISE(image_name, image,
			    *info->dlpi_name ? info->dlpi_name : program_invocation_name);
		PROFD_RAISE(image_loaded, image);
		start_on_load(info, comparison->old_count);
		allocator_code_on_load(info);
		if (interpreter_on_load(info))
			python_events_start();
	}
	images[comparison->kept++] = image;
	return 0;
}

static int update_under_lock(struct dl_phdr_info *info, size_t size, void *data)
{
	if (info->dlpi_adds + info->dlpi_subs == known_changes)
		return 1;
	known_changes = info->dlpi_adds + info->dlpi_subs;
	struct comparison comparison = { .old_count = image_count };
	NEXT(dl_iterate_phdr)(compare_image, &comparison);
	while (comparison.next < comparison.old_count)
		drop_image(images[comparison.next++]);
	image_count = comparison.kept;
	return 1;
}

void images_update(void)
{
	loader_list_walk(update_under_lock, NULL);
}

PROFD_API int dlclose(void *handle)
{
	__typeof__(&dlclose) next = NEXT(dlclose);
	if (next_is_sanitized && !profd_listener_count(PROFD_ID_image_loaded))
		return next(handle);
	int result = next(handle);
	images_update();
	return result;
}

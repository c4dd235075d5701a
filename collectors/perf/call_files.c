/* Keeps each reading until its descriptor is closed, and one object for each file. */
#include "collectors/perf/call_files.h"

#include "base/clock.h"
#include "collectors/wall/descriptors.h"

#define MOST_FILES 4096

struct call_file {
	struct process *process;
	uint64_t read_time;
	/* NULL once it is in doubt. */
	struct wait_object *object;
};

struct call_files {
	/* Of struct call_file by pid and descriptor; of struct wait_object by kind and text. */
	GHashTable *open, *objects;
};

static void file_clear(void *data)
{
	struct call_file *file = data;
	process_unref(file->process);
	g_clear_pointer(&file->object, wait_object_unref);
}

void call_file_unref(struct call_file *file)
{
	g_rc_box_release_full(file, file_clear);
}

struct call_files *call_files_new(void)
{
	struct call_files *files = g_new(struct call_files, 1);
	files->open = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)call_file_unref);
	files->objects = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
					       (GDestroyNotify)wait_object_unref);
	return files;
}

void call_files_free(struct call_files *files)
{
	g_hash_table_unref(files->open);
	g_hash_table_unref(files->objects);
	g_free(files);
}

static void *key_of(pid_t pid, int descriptor)
{
	return GSIZE_TO_POINTER((uint64_t)descriptor << 32 | (uint32_t)(pid ^ descriptor << 16));
}

static struct wait_object *share_object(struct call_files *files,
					const struct descriptor_facts *facts)
{
	g_autofree char *text = descriptor_text(facts);
	g_autofree char *key = g_strdup_printf("%d %s", descriptor_kind(facts), text);
	struct wait_object *object = g_hash_table_lookup(files->objects, key);
	if (!object) {
		object = g_rc_box_new0(struct wait_object);
		object->kind = descriptor_kind(facts);
		object->text = g_steal_pointer(&text);
		g_hash_table_insert(files->objects, g_steal_pointer(&key), object);
	}
	return g_rc_box_acquire(object);
}

struct call_file *call_files_find(struct call_files *files, struct thread *thread, int descriptor)
{
	struct process *process = thread->process;
	void *key = key_of(process->pid, descriptor);
	struct call_file *file = g_hash_table_lookup(files->open, key);
	if (file && file->process == process)
		return g_rc_box_acquire(file);
	struct descriptor_facts facts;
	if (!descriptor_look_up(process->pid, thread->tid, descriptor, &facts) &&
	    !descriptor_look_up(process->pid, process->pid, descriptor, &facts))
		return NULL;
	file = g_rc_box_new(struct call_file);
	*file = (struct call_file){ process_ref(process), clock_now(),
				    share_object(files, &facts) };
	g_hash_table_insert(files->open, key, g_rc_box_acquire(file));
	return file;
}

bool call_file_is_settled(const struct call_file *file, uint64_t drained_time)
{
	return !file->object || file->read_time <= drained_time;
}

struct wait_object *call_file_object(const struct call_file *file)
{
	uint64_t exec_time = file->process->exec_time;
	return exec_time && exec_time <= file->read_time ? NULL : file->object;
}

static void doubt(struct call_file *file, uint64_t close_time)
{
	if (close_time <= file->read_time)
		g_clear_pointer(&file->object, wait_object_unref);
}

void call_files_close(struct call_files *files, pid_t pid, int descriptor, uint64_t time)
{
	struct call_file *file;
	if (descriptor >= 0) {
		if ((file = g_hash_table_lookup(files->open, key_of(pid, descriptor))))
			doubt(file, time);
		g_hash_table_remove(files->open, key_of(pid, descriptor));
		return;
	}
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, files->open);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&file)) {
		if (pid && file->process->pid != pid)
			continue;
		doubt(file, time);
		g_hash_table_iter_remove(&iterator);
	}
}

void call_files_sweep(struct call_files *files, uint64_t drained_time)
{
	bool is_full = g_hash_table_size(files->open) > MOST_FILES;
	struct call_file *file;
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, files->open);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&file))
		if ((is_full || file->process->has_ended) && file->read_time <= drained_time)
			g_hash_table_iter_remove(&iterator);
	if (g_hash_table_size(files->objects) > MOST_FILES)
		g_hash_table_remove_all(files->objects);
}

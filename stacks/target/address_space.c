/* A sorted array of mappings that new ones cut into. */
#include "stacks/target/address_space.h"

static void mapping_clear(void *data)
{
	struct mapping *mapping = data;
	if (mapping->file.path)
		g_ref_string_release((char *)mapping->file.path);
}

static struct mapping mapping_copy(const struct mapping *mapping)
{
	if (mapping->file.path)
		g_ref_string_acquire((char *)mapping->file.path);
	return *mapping;
}

void address_space_init(struct address_space *space, uint64_t time)
{
	space->mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping));
	g_array_set_clear_func(space->mappings, mapping_clear);
	space->stamp = time;
}

void address_space_clear(struct address_space *space)
{
	g_clear_pointer(&space->mappings, g_array_unref);
}

void address_space_inherit(struct address_space *space, const struct address_space *parent)
{
	for (guint i = 0; i < parent->mappings->len; i++) {
		struct mapping copy = mapping_copy(address_space_at(parent, i));
		copy.is_uploaded = false;
		g_array_append_val(space->mappings, copy);
	}
}

guint address_space_first_past(const struct address_space *space, uint64_t address)
{
	guint low = 0, high = space->mappings->len;
	while (low < high) {
		guint middle = (low + high) / 2;
		if (address_space_at(space, middle)->file.end.value <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct mapping *address_space_find(struct address_space *space, struct process_address address)
{
	guint index = address_space_first_past(space, address.value);
	if (index == space->mappings->len ||
	    address_space_at(space, index)->file.start.value > address.value)
		return NULL;
	return address_space_at(space, index);
}

const char *address_space_find_path(const struct address_space *space, const char *ending)
{
	for (guint i = 0; i < space->mappings->len; i++) {
		const char *path = address_space_at(space, i)->file.path;
		if (path && g_str_has_suffix(path, ending))
			return path;
	}
	return NULL;
}

static bool means_the_same(const struct mapping *old, const struct mapped_file *file,
			   uint64_t file_offset)
{
	if (old->is_ambiguous && file->time)
		return false;
	if (!old->file.path || !file->path)
		return old->file.path == file->path;
	return old->file.start.value - old->file_offset == file->start.value - file_offset &&
	       old->file.inode == file->inode && old->file.device == file->device &&
	       (old->file.generation == file->generation || !old->file.generation ||
		!file->generation) &&
	       g_str_equal(old->file.path, file->path);
}

/* Makes @address a border between mappings, and returns the index of the first one past it. */
static guint split_at(struct address_space *space, uint64_t address)
{
	guint index = address_space_first_past(space, address);
	if (index == space->mappings->len ||
	    address_space_at(space, index)->file.start.value >= address)
		return index;
	struct mapping upper = mapping_copy(address_space_at(space, index));
	upper.file_offset += address - upper.file.start.value;
	upper.file.start.value = address;
	address_space_at(space, index)->file.end.value = address;
	g_array_insert_val(space->mappings, index + 1, upper);
	return index + 1;
}

void address_space_move_stamp(struct address_space *space, uint64_t time)
{
	space->stamp = MAX(time, space->stamp + 1);
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end, uint64_t time)
{
	guint first = split_at(space, start), last = split_at(space, end);
	if (first >= last)
		return;
	g_array_remove_range(space->mappings, first, last - first);
	address_space_move_stamp(space, time);
}

void address_space_map(struct address_space *space, const struct mapped_file *file,
		       uint64_t file_offset, uint64_t time)
{
	if (file->start.value >= file->end.value)
		return;
	struct mapping *there = address_space_find(space, file->start);
	if (there && there->file.end.value >= file->end.value &&
	    means_the_same(there, file, file_offset)) {
		there->time = MAX(there->time, file->time);
		return;
	}

	struct mapping mapping = { .file = *file, .file_offset = file_offset, .time = time };
	guint first = split_at(space, file->start.value), last = split_at(space, file->end.value);
	for (guint i = first; i < last; i++) {
		const struct mapping *old = address_space_at(space, i);
		mapping.covers_file |= old->covers_file || old->is_copy;
		if (means_the_same(old, file, file_offset)) {
			mapping.is_uploaded |= old->is_uploaded;
			continue;
		}
		mapping.covers_file |= old->file.path != NULL;
		mapping.is_restless |= old->is_uploaded || old->is_restless;
		address_space_move_stamp(space, time);
	}
	g_array_remove_range(space->mappings, first, last - first);

	mapping.stamp = space->stamp;
	mapping.file.path = file->path ? g_ref_string_new_intern(file->path) : NULL;
	g_array_insert_val(space->mappings, first, mapping);
}

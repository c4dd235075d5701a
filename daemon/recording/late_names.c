/* Follows a stream's definitions, and writes packets of names in the stream's own numbers. */
#include "daemon/recording/late_names.h"

#include "analysis/profile/segment.h"
#include "proto/name_batch.h"
#include "proto/stream_format.h"
#include "stacks/symbols/image_names.h"
#include "stacks/target/image/safe_open.h"

/* Keeps a packet of strings far below its limit, with those of one more frame in it. */
#define FULL_STRINGS_SIZE (1u << 20)

/* A file that a recording mapped, and what this machine has for it. */
struct found_file {
	char *path;
	struct build_id build_id;
	/* NULL where there is at most a debug file. */
	struct elf_file *file;
	struct image_names *names;
};

struct late_names {
	const char *const *symbol_folders;
	struct name_pool pool;
	/* Of struct found_file, by build id. */
	GHashTable *files;
	/* NULL once the stream has proved damaged, which its reader will say. */
	struct segment *segment;
	uint64_t count;

	/* The numbers of the strings added to this segment, by their address in the pool. */
	GHashTable *string_numbers;
	GPtrArray *new_strings;
	size_t new_strings_size;
	struct name_columns *columns;
};

static void free_found_file(void *data)
{
	struct found_file *found = data;
	image_names_free(found->names);
	elf_file_unref(found->file);
	g_free(found->path);
	g_free(found);
}

static uint32_t number_string(void *data, const char *text)
{
	struct late_names *names = data;
	if (!text)
		return 0;
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(names->string_numbers, text));
	if (number)
		return number;
	number = names->segment->strings->len + g_hash_table_size(names->string_numbers);
	g_hash_table_insert(names->string_numbers, (void *)text, GUINT_TO_POINTER(number));
	char *valid = g_utf8_make_valid(text, -1);
	g_ptr_array_add(names->new_strings, valid);
	names->new_strings_size += strlen(valid);
	return number;
}

struct late_names *late_names_new(const char *const *symbol_folders)
{
	struct late_names *names = g_new(struct late_names, 1);
	*names = (struct late_names){
		.symbol_folders = symbol_folders,
		.pool = { g_string_chunk_new(16384), demangler_new() },
		.files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_found_file),
		.string_numbers = g_hash_table_new(NULL, NULL),
		.new_strings = g_ptr_array_new_with_free_func(g_free),
		.columns = name_columns_new(number_string, names),
	};
	return names;
}

void late_names_free(struct late_names *names)
{
	name_columns_free(names->columns);
	g_ptr_array_unref(names->new_strings);
	g_hash_table_unref(names->string_numbers);
	g_clear_pointer(&names->segment, segment_free);
	g_hash_table_unref(names->files);
	demangler_free(names->pool.demangler);
	g_string_chunk_free(names->pool.texts);
	g_free(names);
}

static bool has_code(const struct elf_file *candidate)
{
	return elf_file_section(candidate, ".text") != NULL;
}

static struct found_file *find_file(struct late_names *names, const struct stream_mapping *mapping)
{
	if (!mapping->build_id_size || mapping->build_id_size > BUILD_ID_MAX_SIZE)
		return NULL;
	struct build_id build_id = { .size = (uint8_t)mapping->build_id_size };
	memcpy(build_id.bytes, mapping->build_id, build_id.size);
	g_autofree char *key = build_id_to_text(&build_id);
	struct found_file *found = g_hash_table_lookup(names->files, key);
	if (found)
		return found;

	found = g_new(struct found_file, 1);
	*found = (struct found_file){ .path = g_strdup(mapping->path), .build_id = build_id };
	struct debug_search search = { .path = found->path,
				       .build_id = &found->build_id,
				       .root = OWN_ROOT,
				       .symbol_folders = names->symbol_folders };
	search.file = found->file = debug_file_find(&search, has_code);
	found->names = image_names_open(&search, NULL, false, &names->pool);
	g_hash_table_insert(names->files, g_steal_pointer(&key), found);
	return found;
}

/* Where the recording could not read a file, it knew only offsets into it. */
static bool offset_to_address(const struct elf_file *file, struct file_address *address)
{
	for (size_t i = 0; file && i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		if (segment->p_type == PT_LOAD &&
		    address->value - segment->p_offset < segment->p_filesz) {
			address->value += segment->p_vaddr - segment->p_offset;
			return true;
		}
	}
	return false;
}

static void write_batch(struct late_names *names, struct stream_reader *reader)
{
	Profd__V1__Names batch;
	if (!name_columns_view(names->columns, &batch))
		return;
	Profd__V1__Definitions definitions = PROFD__V1__DEFINITIONS__INIT;
	definitions.n_strings = names->new_strings->len;
	definitions.strings = (char **)names->new_strings->pdata;
	stream_reader_insert(reader, STREAM_PACKET(DEFINITIONS, definitions, &definitions));
	stream_reader_insert(reader, STREAM_PACKET(NAMES, names, &batch));

	g_ptr_array_set_size(names->new_strings, 0);
	names->new_strings_size = 0;
	name_columns_empty(names->columns);
}

static void name_segment(struct late_names *names, struct stream_reader *reader)
{
	const struct segment *segment = names->segment;
	g_autofree struct found_file **files = g_new0(struct found_file *, segment->mappings->len);
	for (uint32_t id = 1; id < segment->frames->len; id++) {
		const struct segment_frame *frame = SEGMENT_ENTRY(segment, frame, id);
		if (frame->kind != PROFD__V1__FRAME_KIND__FRAME_KIND_NATIVE ||
		    frame->source >= NAME_FROM_DEBUG_INFO)
			continue;
		const struct stream_mapping *mapping =
			&g_array_index(segment->mappings, struct stream_mapping, frame->mapping);
		struct found_file *found = files[frame->mapping] ?: find_file(names, mapping);
		files[frame->mapping] = found;
		struct file_address address = { frame->offset };
		if (!found || (*mapping->problem && !offset_to_address(found->file, &address)))
			continue;
		struct frame_name name;
		image_names_find(found->names, address, &name);
		if (name.source <= frame->source)
			continue;
		names->count++;
		if (name_columns_add(names->columns, id, name.source, name.lines, name.count) ||
		    names->new_strings_size > FULL_STRINGS_SIZE)
			write_batch(names, reader);
	}
	write_batch(names, reader);
	g_hash_table_remove_all(names->string_numbers);
}

static void watch(struct stream_reader *reader, const Profd__V1__Packet *next, void *data)
{
	struct late_names *names = data;
	Profd__V1__Packet__KindCase kind = next ? next->kind_case : PROFD__V1__PACKET__KIND_END;
	if (kind == PROFD__V1__PACKET__KIND_HEADER || kind == PROFD__V1__PACKET__KIND_RESET ||
	    kind == PROFD__V1__PACKET__KIND_END) {
		if (names->segment)
			name_segment(names, reader);
		g_clear_pointer(&names->segment, segment_free);
		names->segment = kind == PROFD__V1__PACKET__KIND_END ? NULL : segment_new();
	}
	if (names->segment &&
	    ((kind == PROFD__V1__PACKET__KIND_DEFINITIONS &&
	      segment_define(names->segment, next->definitions)) ||
	     (kind == PROFD__V1__PACKET__KIND_NAMES && segment_name(names->segment, next->names))))
		g_clear_pointer(&names->segment, segment_free);
}

void late_names_serve(struct late_names *names, struct stream_reader *reader)
{
	stream_reader_watch(reader, watch, names);
}

uint64_t late_names_count(const struct late_names *names)
{
	return names->count;
}

/* Gives frames their functions, made-up names and namesakes, each once. */
#include "analysis/profile/frame_merger.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/profile/kernel_addresses.h"
#include "analysis/profile/rare_functions.h"
#include "analysis/profile/source_files.h"

#define TRUNCATED PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED
#define TRUNCATED_NAME "[truncated]"
#define KERNEL PROFD__V1__FRAME_KIND__FRAME_KIND_KERNEL

/* A link in the list of a segment's lines that have one name in one mapping. */
struct line_link {
	uint32_t line, next;
};

/* The last line that was merged with some signature. */
struct merged_line {
	struct segment_line line;
	uint32_t mapping, kind, function;
};

struct frame_merger {
	struct profile *profile;
	const struct segment *segment;
	bool sums_rare_functions;
	/* The profile's numbers, by the segment's; 0 until needed. */
	uint32_t *strings, *kernel_names, *mappings, *frames;
	/* By the segment's string. An engine's function may have hundreds of frames. */
	struct merged_line *by_signature;
	/* The string that stands for the kernel's build id. */
	uint32_t kernel_build;
	/* By the segment's frame, until it is merged. */
	uint64_t *frame_samples;
	GByteArray *scratch;
	/* A key is a name and a mapping; its first link has the same number. */
	struct key_table names;
	GArray *first_links, *links;
};

struct frame_merger *frame_merger_new(struct profile *profile, const struct segment *segment,
				      bool sums_rare_functions)
{
	struct frame_merger *merger = g_new(struct frame_merger, 1);
	*merger = (struct frame_merger){
		.profile = profile,
		.segment = segment,
		.sums_rare_functions = sums_rare_functions,
		.strings = g_new0(uint32_t, segment->strings->len),
		.kernel_names = g_new0(uint32_t, segment->strings->len),
		.mappings = g_new0(uint32_t, segment->mappings->len),
		.frames = g_new0(uint32_t, segment->frames->len),
		.by_signature = g_new0(struct merged_line, segment->strings->len),
		.kernel_build = profile_intern_string(profile, segment->kernel_release ?: ""),
		.frame_samples = g_new0(uint64_t, segment->frames->len),
		.scratch = g_byte_array_new(),
		.first_links = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
		.links = g_array_new(FALSE, TRUE, sizeof(struct line_link)),
	};
	key_table_init(&merger->names);
	return merger;
}

void frame_merger_free(struct frame_merger *merger)
{
	void *tables[] = { merger->strings, merger->kernel_names, merger->mappings,
			   merger->frames,  merger->by_signature, merger->frame_samples };
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_free(tables[i]);
	g_byte_array_unref(merger->scratch);
	key_table_clear(&merger->names);
	g_array_unref(merger->first_links);
	g_array_unref(merger->links);
	g_free(merger);
}

uint32_t frame_merger_string(struct frame_merger *merger, uint32_t id)
{
	if (id && !merger->strings[id])
		merger->strings[id] =
			profile_intern_string(merger->profile, segment_string(merger->segment, id));
	return merger->strings[id];
}

static uint32_t merge_mapping(struct frame_merger *merger, uint32_t id)
{
	if (!id || merger->mappings[id])
		return merger->mappings[id];
	struct profile *profile = merger->profile;
	const struct stream_mapping *from =
		&g_array_index(merger->segment->mappings, struct stream_mapping, id);
	g_autoptr(GString) build_id = g_string_new(NULL);
	for (size_t i = 0; i < from->build_id_size; i++)
		g_string_append_printf(build_id, "%02x", from->build_id[i]);
	const char *slash = from->path[0] == '[' ? NULL : strrchr(from->path, '/');
	bool is_in_kernel = is_kernel_address(from->code_start | from->code_end);
	struct profile_mapping mapping = {
		.code_start = is_in_kernel ? 0 : from->code_start,
		.code_end = is_in_kernel ? 0 : from->code_end,
		.code_file_offset = from->code_file_offset,
		.file_size = from->file_size,
		.file_time = from->file_time,
		.path = profile_intern_string(profile, from->path),
		.module = profile_intern_string(profile, slash ? slash + 1 : from->path),
		.build_id = profile_intern_string(profile, build_id->str),
		.problem = profile_intern_string(profile, from->problem),
		.holds_runtime = *from->runtime != 0,
	};
	return merger->mappings[id] =
		       blob_table_intern(&profile->mappings, &mapping, sizeof(mapping), NULL);
}

static uint32_t make_up_name(struct profile *profile, const struct profile_frame *frame)
{
	if (frame->kind == TRUNCATED)
		return profile_intern_string(profile, TRUNCATED_NAME);
	if (frame->kind == KERNEL || !frame->offset)
		return profile_intern_string(profile,
					     frame->kind == KERNEL ? "[kernel]" : "[unknown]");
	const char *module =
		profile_string(profile, profile_mapping(profile, frame->mapping)->module);
	g_autofree char *name =
		g_strdup_printf("%.255s%s0x%" PRIx64, module, *module ? "+" : "", frame->offset);
	return profile_intern_string(profile, name);
}

static uint32_t merge_name(struct frame_merger *merger, const struct profile_frame *frame,
			   uint32_t id)
{
	if (frame->kind != KERNEL)
		return frame_merger_string(merger, id);
	if (!merger->kernel_names[id]) {
		g_autofree char *name =
			without_kernel_addresses(segment_string(merger->segment, id));
		merger->kernel_names[id] = profile_intern_string(merger->profile, name);
	}
	return merger->kernel_names[id];
}

static uint32_t add_function(struct frame_merger *merger, const struct profile_frame *frame,
			     const struct segment_line *line)
{
	struct profile *profile = merger->profile;
	const struct profile_mapping *mapping = profile_mapping(profile, frame->mapping);
	struct profile_function function = {
		.bare_name =
			merge_name(merger, frame, line->function) ?: make_up_name(profile, frame),
		.path = mapping->path,
		.module = mapping->module,
		.kind = frame->kind,
	};
	if (frame->kind == PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED && line->file)
		function.module = profile_intern_string(
			profile, source_module_of(segment_string(merger->segment, line->file)));
	if (line->function && line->signature) {
		function.signature = merge_name(merger, frame, line->signature);
		function.local_file = frame_merger_string(merger, line->local_file);
		function.folded_count = line->folded_count;
		function.maybe_folded_count = line->maybe_folded_count;
	}
	return namesakes_add(profile, function,
			     frame->kind == KERNEL ? merger->kernel_build : mapping->build_id);
}

static bool have_one_function(const struct segment_line *a, const struct segment_line *b)
{
	return a->function == b->function && a->signature == b->signature && a->file == b->file &&
	       a->local_file == b->local_file && a->folded_count == b->folded_count &&
	       a->maybe_folded_count == b->maybe_folded_count;
}

static uint32_t merge_function(struct frame_merger *merger, const struct profile_frame *frame,
			       const struct segment_line *line)
{
	if (!line->function || !line->signature)
		return add_function(merger, frame, line);
	struct merged_line *last = &merger->by_signature[line->signature];
	if (!have_one_function(&last->line, line) || last->mapping != frame->mapping ||
	    last->kind != frame->kind)
		*last = (struct merged_line){ *line, frame->mapping, frame->kind,
					      add_function(merger, frame, line) };
	return last->function;
}

static uint32_t *first_link(struct frame_merger *merger, uint32_t mapping, uint32_t name)
{
	uint32_t id = key_table_intern(&merger->names, (struct key){ name, mapping }, NULL);
	return ARRAY_ENTRY(merger->first_links, uint32_t, id);
}

static void link_lines(struct frame_merger *merger)
{
	const struct segment *segment = merger->segment;
	g_array_set_size(merger->links, 1);
	for (uint32_t id = 1; id < segment->frames->len; id++) {
		const struct segment_frame *frame = SEGMENT_ENTRY(segment, frame, id);
		for (uint32_t i = frame->first_line; i < frame->first_line + frame->line_count;
		     i++) {
			const struct segment_line *line = SEGMENT_ENTRY(segment, line, i);
			if (!line->signature)
				continue;
			uint32_t *first = first_link(merger, frame->mapping, line->function);
			uint32_t last = g_array_index(merger->links, struct line_link, *first).line;
			if (*first && have_one_function(line, SEGMENT_ENTRY(segment, line, last)))
				continue;
			g_array_append_val(merger->links, ((struct line_link){ i, *first }));
			*first = merger->links->len - 1;
		}
	}
}

static bool is_rare(struct frame_merger *merger, uint32_t kind, const struct segment_line *line,
		    uint64_t samples)
{
	return merger->sums_rare_functions &&
	       kind == PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED && line->file &&
	       !rare_functions_admit(merger->profile, merger->segment, line, samples);
}

/* Also those that a filter or the metric leaves out: a function has one name in all views. */
static void merge_namesakes(struct frame_merger *merger, uint32_t mapping,
			    const struct profile_frame *frame, const struct segment_line *line)
{
	if (!line->signature)
		return;
	if (!merger->links->len)
		link_lines(merger);
	uint32_t *first = first_link(merger, mapping, line->function);
	while (*first) {
		struct line_link link = g_array_index(merger->links, struct line_link, *first);
		const struct segment_line *other = SEGMENT_ENTRY(merger->segment, line, link.line);
		if (!is_rare(merger, frame->kind, other, 0))
			merge_function(merger, frame, other);
		*first = link.next;
	}
}

/* Where there are no lines, the name will be made up, whatever its source says. */
void frame_merger_place(struct frame_merger *merger, const struct segment_frame *from,
			struct profile_frame *frame)
{
	bool is_in_kernel = from->kind == KERNEL || is_kernel_address(from->offset);
	*frame =
		(struct profile_frame){ .offset = is_in_kernel ? 0 : from->offset,
					.kind = from->kind,
					.mapping = merge_mapping(merger, from->mapping),
					.source = from->line_count ? MIN(from->source, UINT16_MAX)
								   : 0,
					.traits = (uint16_t)segment_traits(merger->segment, from) };
}

uint32_t frame_merger_intern(struct frame_merger *merger, const struct segment_frame *from)
{
	/* Line 0 is empty, so it gets a made-up name. */
	bool has_lines = from->line_count && from->kind != TRUNCATED;
	const struct segment_line *lines =
		SEGMENT_ENTRY(merger->segment, line, has_lines ? from->first_line : 0);
	uint32_t count = has_lines ? from->line_count : 1;
	size_t size = sizeof(struct profile_frame) +
		      count * (sizeof(struct profile_line) + sizeof(uint32_t));
	g_byte_array_set_size(merger->scratch, size);

	struct profile_frame *frame = (void *)merger->scratch->data;
	frame_merger_place(merger, from, frame);
	frame->line_count = count;
	for (uint32_t i = 0; i < count; i++) {
		frame->lines[i] = (struct profile_line){
			.function = merge_function(merger, frame, &lines[i]),
			.file = frame_merger_string(merger, lines[i].file),
			.line = lines[i].line,
		};
		merge_namesakes(merger, from->mapping, frame, &lines[i]);
		profile_start_lines(frame)[i] = lines[i].start_line;
	}
	return blob_table_intern(&merger->profile->frames, frame, size, NULL);
}

uint32_t frame_merger_frame(struct frame_merger *merger, uint32_t id, uint64_t samples)
{
	static const struct segment_frame missing = { .kind = TRUNCATED };
	if (merger->frames[id])
		return merger->frames[id];
	const struct segment_frame *frame =
		id ? SEGMENT_ENTRY(merger->segment, frame, id) : &missing;
	merger->frame_samples[id] += samples;
	if (frame->line_count &&
	    is_rare(merger, frame->kind, SEGMENT_ENTRY(merger->segment, line, frame->first_line),
		    merger->frame_samples[id]))
		return rare_functions_frame(merger->profile);
	return merger->frames[id] = frame_merger_intern(merger, frame);
}

/* A profile blames the managed function that calls an extension. A crash is the extension's own
 * fault, unless it came with the runtime, whose modules do what they are told. */
#include "daemon/snapshot/culprit.h"

#include "analysis/profile/libraries.h"
#include "stacks/target/image/image.h"

bool is_interpreted_function(const struct named_frame *named)
{
	return named->frame.kind == FRAME_INTERPRETED && !(named->lines->traits & TRAIT_STUB);
}

size_t first_interpreted_frame(const struct named_frame *const *frames, size_t count)
{
	size_t first = 0;
	while (first < count && !is_interpreted_function(frames[first]))
		first++;
	return first;
}

static bool comes_with_python(const char *path, const struct source_line *line, bool is_inlined)
{
	return strstr(path, "/lib-dynload/") || strstr(path, "/libffi") ||
	       (is_inlined && line->file && strstr(line->file, "/include/python3"));
}

static bool is_extension(const struct named_frame *named, uint32_t level)
{
	if (named->runtime || !named->frame.image)
		return false;
	const char *path = image_facts(named->frame.image)->path;
	const struct source_line *line = &named->lines[level];
	struct code_names names = { .function = line->function,
				    .module = basename(path),
				    .file = line->file,
				    .is_inlined = level + 1 < named->line_count };
	return !comes_with_python(path, line, names.is_inlined) &&
	       code_layer_of(names) == LAYER_USER;
}

bool culprit_find(const struct named_frame *const *frames, size_t count, struct culprit *culprit)
{
	size_t first = first_interpreted_frame(frames, count);
	for (size_t i = 0; first < count && i < first; i++) {
		for (uint32_t level = 0; level < frames[i]->line_count; level++) {
			*culprit = (struct culprit){ i, level };
			if (is_extension(frames[i], level))
				return true;
		}
	}
	enum code_layer highest = LAYER_START;
	for (size_t i = first; i < count; i++) {
		if (!is_interpreted_function(frames[i]))
			continue;
		for (uint32_t level = 0; level < frames[i]->line_count; level++) {
			const struct source_line *line = &frames[i]->lines[level];
			enum code_layer layer =
				code_layer_of((struct code_names){ .function = line->function,
								   .file = line->file,
								   .is_interpreted = true });
			if (layer > highest) {
				highest = layer;
				*culprit = (struct culprit){ i, level };
			}
		}
	}
	return highest > LAYER_START;
}

/* Calls an engine's reader on a process's memory, which it reads in lines and keeps for a moment.
 */
#include "stacks/runtimes/engine/access.h"

#include "base/clock.h"
#include "stacks/runtimes/engine/source.h"

/* A read costs the same up to about this size, and an object's fields lie together. */
#define LINE_SIZE 512
#define LINE_BITS 10

struct engine_commons {
	/* Lines of another generation are void. This one holds what was read since that time. */
	uint32_t generation;
	uint64_t generation_time;
	struct line {
		const struct engine_access *owner;
		uint64_t start;
		uint32_t generation;
		uint8_t bytes[LINE_SIZE];
	} lines[1 << LINE_BITS];
	struct engine_site site;
	struct engine_walk walk;
};

struct engine_access {
	/* First, so that it finds the rest. */
	struct target_memory kept_memory;
	struct target_memory *memory;
	struct engine_commons *commons;
	struct engine_target target;
	struct engine_instance instance;
	uint64_t salt;
	/* NULL until needed. */
	void *names;
	/* NULL unless it is confined. */
	bool (*is_code)(void *data, uint64_t address);
	void *code_data;
};

struct engine_commons *engine_commons_new(void)
{
	return g_new0(struct engine_commons, 1);
}

void engine_commons_free(struct engine_commons *commons)
{
	g_free(commons);
}

static const struct line *find_line(struct engine_access *access, uint64_t start)
{
	struct engine_commons *commons = access->commons;
	struct line *line = &commons->lines[identity_mix(0, start) >> (64 - LINE_BITS)];
	if (line->owner == access && line->start == start &&
	    line->generation == commons->generation)
		return line;
	bool is_read = target_memory_read(access->memory, start, line->bytes, LINE_SIZE);
	line->owner = is_read ? access : NULL;
	line->start = start;
	line->generation = commons->generation;
	return is_read ? line : NULL;
}

static size_t read_kept(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
	struct engine_access *access = (struct engine_access *)memory;
	if (size > LINE_SIZE)
		return access->memory->read(access->memory, address, to, size);
	size_t done = 0;
	while (done < size) {
		uint64_t offset = (address + done) % LINE_SIZE;
		const struct line *line = find_line(access, address + done - offset);
		if (!line)
			break;
		size_t part = MIN(size - done, LINE_SIZE - offset);
		memcpy((char *)to + done, line->bytes + offset, part);
		done += part;
	}
	return done;
}

static void forget_lines(struct engine_commons *commons)
{
	commons->generation++;
	commons->generation_time = clock_now();
}

struct engine_access *engine_access_new(struct engine_commons *commons, struct runtime_file *file,
					uint64_t load_offset, struct target_memory *memory)
{
	struct engine_access *access = g_new(struct engine_access, 1);
	*access = (struct engine_access){
		.kept_memory = { .read = read_kept },
		.memory = memory,
		.commons = commons,
		.target = { file, load_offset, &access->kept_memory, &commons->generation, memory },
		.salt = (uint64_t)g_random_int() << 32 | g_random_int(),
	};
	return access;
}

void engine_access_confine(struct engine_access *access, bool (*is_code)(void *, uint64_t),
			   void *data)
{
	access->is_code = is_code;
	access->code_data = data;
}

static const struct engine_reader *reader_of(const struct engine_access *access)
{
	return access->target.file->reader->engine;
}

static void *names_of(struct engine_access *access)
{
	if (!access->names)
		access->names = reader_of(access)->names_new(&access->target, &access->instance);
	return access->names;
}

void engine_access_free(struct engine_access *access)
{
	if (access->names)
		reader_of(access)->names_free(access->names);
	g_free(access);
}

enum layout_search engine_access_find_layout(struct engine_access *access,
					     struct engine_instance *instance, const char **problem)
{
	forget_lines(access->commons);
	access->instance = (struct engine_instance){ .kind = access->target.file->reader->kind };
	enum layout_search found =
		reader_of(access)->find_layout(&access->target, &access->instance, problem);
	*instance = access->instance;
	/* A review needs to know how things stood before its sample. */
	if (found == LAYOUT_FOUND && reader_of(access)->review)
		names_of(access);
	return found;
}

static enum engine_step take_step(const struct engine_access *access, struct engine_walk *walk,
				  struct engine_source *source)
{
	walk->count = 0;
	if (access->is_code && !access->is_code(access->code_data, cursor_address(&walk->cursor)))
		return ENGINE_FOREIGN;
	for (walk->turn = 0; walk->turn < MOST_ENGINE_TURNS; walk->turn++) {
		enum engine_step step = reader_of(access)->step(walk, source);
		if (step != ENGINE_GOES_ON)
			return step;
	}
	return ENGINE_LOST;
}

static enum engine_step take_steps(struct engine_access *access, struct engine_run *run,
				   struct target_memory *stack, struct stepped_frame *frames)
{
	if (run->sample.time >= access->commons->generation_time)
		forget_lines(access->commons);
	struct engine_source source = { stack, &access->kept_memory };
	struct engine_walk *walk = &access->commons->walk;
	walk->instance = access->instance;
	walk->salt = access->salt;
	walk->sample = run->sample;
	walk->cursor = run->cursor;
	walk->file_address = run->file_address;
	walk->has_registers = run->has_registers;
	run->count = 0;
	/* Steps that give no frame could else go round for ever. */
	for (uint32_t left = USUAL_ENGINE_TURNS * run->room; left; left--) {
		walk->steps = run->steps;
		enum engine_step step = take_step(access, walk, &source);
		if (step == ENGINE_FOREIGN)
			return step;
		for (uint32_t i = 0; i < MIN(walk->count, FRAMES_OF_A_STEP); i++) {
			if (run->count == run->room)
				return ENGINE_GOES_ON;
			frames[run->count++] = (struct stepped_frame){ walk->frames[i],
								       cursor_address(&run->cursor),
								       run->cursor.sp };
		}
		if (step != ENGINE_STEPPED)
			return step;
		run->cursor = walk->cursor;
		run->steps++;
		walk->has_registers = false;
		if (!engine_code_holds(&run->code, walk))
			return step;
	}
	return ENGINE_GOES_ON;
}

enum engine_step engine_access_run(struct engine_access *access, struct engine_run *run,
				   struct target_memory *stack, struct stepped_frame *frames)
{
	const struct cursor start = run->cursor;
	enum engine_step step = take_steps(access, run, stack, frames);
	if (!run->sample.is_late || !run->count || !reader_of(access)->review)
		return step;
	uint32_t cut =
		reader_of(access)->review(names_of(access), run->sample.time, frames, run->count);
	if (!cut)
		return step;
	/* No one must walk on from where the unproven frames have led. */
	run->cursor = start;
	run->count = cut;
	return ENGINE_LOST;
}

const struct engine_site *engine_access_name(struct engine_access *access,
					     const struct engine_frame *frame, uint64_t time)
{
	const struct engine_reader *reader = reader_of(access);
	struct engine_site *site = &access->commons->site;
	memset(site->lines, 0, site->count * sizeof(*site->lines));
	site->count = 0;
	site->source = NAME_FROM_RUNTIME;
	site->facts = (struct site_facts){ 0 };
	site->span = (struct site_span){ 0 };
	void *names = names_of(access);
	if (time >= access->commons->generation_time)
		forget_lines(access->commons);
	return reader->name(names, frame, time, site) && site->count ? site : NULL;
}

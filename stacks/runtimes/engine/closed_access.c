/* Both ends of the questions about an engine. Neither trusts the other. */
#include "stacks/runtimes/engine/closed_access.h"

#include "base/byte_reader.h"
#include "stacks/target/closed_memory.h"

/* What one question holds of a stack, and one answer of its frames. A longer run takes more. */
#define STACK_WINDOW (READER_MESSAGE_SIZE - 4096)
#define FRAMES_OF_AN_ANSWER 2048
/* An epilogue leaves words there that a step may still need. */
#define BELOW_STACK_POINTER 128

enum subject { ABOUT_LAYOUT, ABOUT_RUN, ABOUT_SITE };

struct engine_question {
	uint64_t subject;
	/* Differs from the reader's where the process has gone on to another program. */
	uint64_t load_offset;
	struct engine_frame frame;
	uint64_t time;
};

/* Follows the question, and the stack's bytes follow it. */
struct run_question {
	struct engine_run run;
	uint64_t stack_start;
};

struct layout_answer {
	uint64_t search;
	struct engine_instance instance;
};

struct run_answer {
	uint64_t ip, sp, fp;
	struct link_register link;
	uint32_t steps;
	uint8_t step, is_caller, fp_is_known, unused;
	struct stepped_frame frames[FRAMES_OF_AN_ANSWER];
};

_Static_assert(sizeof(struct run_answer) <= READER_MESSAGE_SIZE &&
		       sizeof(struct engine_question) + sizeof(struct run_question) < 4096 - 8,
	       "each is one message");

struct packed_site {
	uint8_t count, source, is_compiled, is_stub, is_guess, unused[3];
	struct site_span span;
};

enum { HAS_FILE = 1, HAS_SIGNATURE = 2, HAS_LOCAL_FILE = 4 };

/* The function's name follows, then the texts that it has, each with its zero. */
struct packed_line {
	uint32_t line, start_line, flags;
};

static bool put(uint8_t **to, const uint8_t *end, const void *data, size_t size)
{
	if (size > (size_t)(end - *to))
		return false;
	*to = mempcpy(*to, data, size);
	return true;
}

static bool put_text(uint8_t **to, const uint8_t *end, const char *text)
{
	return !text || put(to, end, text, strlen(text) + 1);
}

size_t engine_site_pack(const struct engine_site *site, uint8_t *to, size_t room)
{
	uint8_t *at = to, *end = to + room;
	struct packed_site head = {
		site->count,	     site->source,	   site->facts.is_compiled,
		site->facts.is_stub, site->facts.is_guess, .span = site->span
	};
	bool fits = put(&at, end, &head, sizeof(head));
	for (const struct source_line *line = site->lines; fits && line < site->lines + site->count;
	     line++) {
		struct packed_line packed = { line->line, line->start_line,
					      (line->file ? HAS_FILE : 0) |
						      (line->signature ? HAS_SIGNATURE : 0) |
						      (line->local_file ? HAS_LOCAL_FILE : 0) };
		fits = put(&at, end, &packed, sizeof(packed)) &&
		       put_text(&at, end, line->function ?: "") && put_text(&at, end, line->file) &&
		       put_text(&at, end, line->signature) && put_text(&at, end, line->local_file);
	}
	return fits ? (size_t)(at - to) : 0;
}

static bool take_text(struct bytes *bytes, const char **text)
{
	*text = (const char *)bytes->at;
	return bytes_skip(bytes, strnlen(*text, bytes->left) + 1) &&
	       g_utf8_validate(*text, -1, NULL);
}

bool engine_site_unpack(const uint8_t *from, size_t size, struct engine_site *site)
{
	struct bytes bytes = { from, size };
	struct packed_site head;
	if (!bytes_take(&bytes, &head, sizeof(head)) || !head.count || head.count > MOST_INLINED ||
	    head.source > NAME_FROM_RUNTIME)
		return false;
	site->count = head.count;
	site->source = head.source;
	site->span = head.span;
	site->facts = (struct site_facts){ .is_compiled = head.is_compiled,
					   .is_stub = head.is_stub,
					   .is_guess = head.is_guess };
	for (struct source_line *line = site->lines; line < site->lines + site->count; line++) {
		struct packed_line packed;
		if (!bytes_take(&bytes, &packed, sizeof(packed)))
			return false;
		*line = (struct source_line){ .line = packed.line,
					      .start_line = packed.start_line };
		if (!take_text(&bytes, &line->function) ||
		    (packed.flags & HAS_FILE && !take_text(&bytes, &line->file)) ||
		    (packed.flags & HAS_SIGNATURE && !take_text(&bytes, &line->signature)) ||
		    (packed.flags & HAS_LOCAL_FILE && !take_text(&bytes, &line->local_file)))
			return false;
	}
	return !bytes.left;
}

union closed_messages {
	struct {
		struct run_question question;
		uint8_t stack[STACK_WINDOW];
		struct run_answer answer;
	} run;
	struct {
		uint8_t bytes[READER_MESSAGE_SIZE];
		struct engine_site unpacked;
	} site;
};

struct closed_access {
	union closed_messages *messages;
	struct process *process;
	uint32_t kind;
	uint64_t load_offset;
};

union closed_messages *closed_messages_new(void)
{
	return g_new(union closed_messages, 1);
}

struct closed_access *closed_access_new(union closed_messages *messages, struct process *process,
					struct runtime_file *file, uint64_t bias)
{
	for (guint i = 0; i < process->space.mappings->len; i++) {
		const struct mapping *mapping = address_space_at(&process->space, i);
		if (mapping->image == file->image && mapping->bias == bias && !mapping->is_copy)
			closed_memory_set_engine(process, mapping->file.start.value);
	}
	struct closed_access *access = g_new(struct closed_access, 1);
	*access = (struct closed_access){ messages, process, file->reader->kind, -bias };
	return access;
}

static ssize_t ask(const struct closed_access *access, struct engine_question question,
		   struct memory_range more, void *answer, size_t size)
{
	question.load_offset = access->load_offset;
	return closed_memory_ask(access->process, READER_ENGINE, &question, sizeof(question), more,
				 answer, size);
}

enum layout_search closed_access_find_layout(struct closed_access *access,
					     struct engine_instance *instance, const char **problem)
{
	struct layout_answer answer;
	if (ask(access, (struct engine_question){ .subject = ABOUT_LAYOUT },
		(struct memory_range){ 0 }, &answer, sizeof(answer)) != sizeof(answer) ||
	    answer.search > LAYOUT_UNKNOWN || answer.instance.kind != access->kind)
		return LAYOUT_NOT_YET;
	/* Other users see the notes on a file, so no text of a reader's goes into one. */
	*problem = "its layout is not one that profd knows";
	*instance = answer.instance;
	return answer.search;
}

/* Reads as much from just below @sp on as @stack has. */
static size_t read_window(struct target_memory *stack, uint64_t sp, uint64_t *start, uint8_t *to)
{
	size_t done = target_memory_read(stack, sp - BELOW_STACK_POINTER, to, BELOW_STACK_POINTER)
			      ? BELOW_STACK_POINTER
			      : 0;
	*start = sp - done;
	/* A short read finds the range that holds the address, and a long one takes the rest. */
	while (done < STACK_WINDOW && target_memory_read(stack, *start + done, to + done, 1))
		done += MAX(stack->read(stack, *start + done, to + done, STACK_WINDOW - done), 1);
	return done;
}

/* Adds to @frames what the reader finds from the cursor of @run. @is_cut: a limit of the messages
 * may be why it stopped. */
static enum engine_step run_once(const struct closed_access *access, struct engine_run *run,
				 struct target_memory *stack, struct stepped_frame *frames,
				 bool *is_cut)
{
	struct run_question *question = &access->messages->run.question;
	const struct run_answer *answer = &access->messages->run.answer;
	question->run = *run;
	question->run.room = MIN(run->room - run->count, FRAMES_OF_AN_ANSWER);
	size_t window = read_window(stack, run->cursor.sp, &question->stack_start,
				    access->messages->run.stack);
	const size_t head = offsetof(struct run_answer, frames);
	ssize_t size =
		ask(access, (struct engine_question){ .subject = ABOUT_RUN },
		    (struct memory_range){ 0, sizeof(*question) + window, (uint8_t *)question },
		    &access->messages->run.answer, head + question->run.room * sizeof(*frames));
	*is_cut = false;
	if (size < (ssize_t)head || (size - head) % sizeof(*frames) ||
	    answer->step > ENGINE_UNREADABLE)
		return ENGINE_LOST;
	const struct cursor cursor = { answer->ip,	  answer->sp,	       answer->fp,
				       answer->is_caller, answer->fp_is_known, answer->link };
	uint32_t count = (size - head) / sizeof(*frames);
	/* A walk that made no way up its stack would never end. */
	bool has_risen = cursor.sp > run->cursor.sp;
	if (answer->step == ENGINE_STEPPED && !has_risen && !count)
		return ENGINE_LOST;
	memcpy(frames + run->count, answer->frames, size - head);
	*is_cut = answer->step == ENGINE_GOES_ON
			  ? has_risen && count == FRAMES_OF_AN_ANSWER
			  : answer->step >= ENGINE_LOST && window == STACK_WINDOW &&
				    cursor.sp >= run->cursor.sp + SMALLEST_PAGE;
	run->count += count;
	run->cursor = cursor;
	run->steps = answer->steps;
	return answer->step;
}

enum engine_step closed_access_run(struct closed_access *access, struct engine_run *run,
				   struct target_memory *stack, struct stepped_frame *frames)
{
	for (run->count = 0;;) {
		bool is_cut;
		enum engine_step step = run_once(access, run, stack, frames, &is_cut);
		uint32_t found = engine_code_find(&run->code, cursor_address(&run->cursor));
		if (!is_cut || !found)
			return step;
		/* The step that has stopped is taken again. */
		while (run->count && frames[run->count - 1].sp == run->cursor.sp &&
		       frames[run->count - 1].address == cursor_address(&run->cursor))
			run->count--;
		const struct engine_range *range = &run->code.ranges[found - 1];
		run->file_address = range->file_address
					    ? range->file_address + run->cursor.ip - range->start
					    : 0;
		run->has_registers = false;
	}
}

const struct engine_site *closed_access_name(struct closed_access *access,
					     const struct engine_frame *frame, uint64_t time)
{
	ssize_t size =
		ask(access, (struct engine_question){ ABOUT_SITE, .frame = *frame, .time = time },
		    (struct memory_range){ 0 }, access->messages->site.bytes,
		    sizeof(access->messages->site.bytes));
	return size > 0 && engine_site_unpack(access->messages->site.bytes, size,
					      &access->messages->site.unpacked)
		       ? &access->messages->site.unpacked
		       : NULL;
}

static size_t give_layout(struct served_engine *engine, struct layout_answer *answer)
{
	const char *problem;
	answer->search = engine_access_find_layout(engine->access, &answer->instance, &problem);
	engine->has_layout = answer->search == LAYOUT_FOUND;
	return sizeof(*answer);
}

static size_t give_run(const struct served_engine *engine, struct bytes rest,
		       struct run_answer *answer)
{
	struct run_question question;
	struct engine_run *run = &question.run;
	if (!bytes_take(&rest, &question, sizeof(question)) || run->room > FRAMES_OF_AN_ANSWER)
		return 0;
	struct copied_memory stack = { .ranges = { { question.stack_start, rest.left, rest.at } } };
	answer->step =
		engine_access_run(engine->access, run, copied_memory_open(&stack), answer->frames);
	answer->ip = run->cursor.ip;
	answer->sp = run->cursor.sp;
	answer->fp = run->cursor.fp;
	answer->link = run->cursor.link;
	answer->is_caller = run->cursor.is_caller;
	answer->fp_is_known = run->cursor.fp_is_known;
	answer->steps = run->steps;
	return offsetof(struct run_answer, frames) + run->count * sizeof(*answer->frames);
}

size_t closed_access_answer(struct served_engine *engine, const void *question, size_t size,
			    void *answer)
{
	struct bytes rest = { question, size };
	struct engine_question asked;
	if (!engine->access || !bytes_take(&rest, &asked, sizeof(asked)) ||
	    asked.load_offset != engine->load_offset)
		return 0;
	if (asked.subject == ABOUT_LAYOUT)
		return give_layout(engine, answer);
	/* An earlier reader has found it for the worker. */
	if (!engine->has_layout)
		give_layout(engine, answer);
	if (!engine->has_layout)
		return 0;
	if (asked.subject == ABOUT_RUN)
		return give_run(engine, rest, answer);
	const struct engine_site *site =
		engine_access_name(engine->access, &asked.frame, asked.time);
	return site ? engine_site_pack(site, answer, READER_MESSAGE_SIZE) : 0;
}

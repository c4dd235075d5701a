/* A function's names travel in the same record as its first frame, so the two are kept or lost
 * together. They go from here, since the process may be gone, or have freed them, by the drain. */
#include "agent/python/events.h"

#include <string.h>

#include "agent/python/interpreter.h"
#include "agent/python/walker.h"

#define SENT_CODES 8192
#define LONGEST_LINE_TABLE (128 << 10)

_Static_assert(CODE_PARTS == ABI_CODE_PARTS, "each part is sent");
_Static_assert(sizeof(struct walker) < ABI_STACK_LIMIT, "a stack's own bytes need room too");

/* Identities, each mixed with its audience. A collision only has one sent again. */
static _Atomic uint64_t sent_marks[SENT_CODES];

static uint64_t mark_of(const struct walker *walker, uint64_t identity)
{
	return identity_mix(identity_mix(0, walker->audience), identity);
}

static size_t code_size(const struct abi_managed_code *code)
{
	size_t size = sizeof(*code);
	for (int i = 0; i < CODE_PARTS; i++)
		size += abi_padded(code->parts[i].sent);
	return size;
}

#define EACH_CODE(code, walker)                                                           \
	for (const struct abi_managed_code *code = (const void *)(walker)->codes;         \
	     (const uint8_t *)code < (walker)->codes + (walker)->appendix.end.codes_size; \
	     code = (const void *)((const uint8_t *)code + code_size(code)))

static bool is_told(const struct walker *walker, uint64_t identity)
{
	uint64_t mark = mark_of(walker, identity);
	if (atomic_load_explicit(&sent_marks[mark % SENT_CODES], memory_order_acquire) == mark)
		return true;
	EACH_CODE(code, walker)
	{
		if (code->identity == identity)
			return true;
	}
	return false;
}

/* A name is sent as far as it was hashed. */
static struct abi_code_part measure_part(const struct code_part *part, enum code_part_name name)
{
	uint32_t most = name == CODE_LINES	       ? LONGEST_LINE_TABLE
			: part->start < CODE_PART_ROOM ? CODE_PART_ROOM - part->start
						       : 0;
	return (struct abi_code_part){ part->size, part->size < most ? part->size : most,
				       part->width };
}

static void add_code(struct walker *walker)
{
	const struct managed_code *code = &walker->walk.code;
	struct abi_managed_code head = { code->identity, .first_line = code->first_line };
	for (enum code_part_name name = 0; name < CODE_PARTS; name++)
		head.parts[name] = measure_part(&code->parts[name], name);
	uint32_t *used = &walker->appendix.end.codes_size;
	if (code_size(&head) > CODES_ROOM - *used)
		return;

	uint8_t *at = walker->codes + *used + sizeof(head);
	for (enum code_part_name name = 0; name < CODE_PARTS; name++) {
		const struct code_part *part = &code->parts[name];
		uint32_t sent = head.parts[name].sent;
		if (name != CODE_LINES || part->is_hashed)
			memcpy(at, code_part_bytes(code, name), sent);
		else if (!managed_read(&walker->source, at, sent, part->address + part->start))
			head.parts[name].width = 0;
		at += abi_padded(sent);
	}
	memcpy(walker->codes + *used, &head, sizeof(head));
	*used += code_size(&head);
}

/* Spares a library's own threads a search through all of Python's. */
static bool may_be_in_python(const struct appendix_request *request)
{
	if (walker_knows_thread() || !request->readable || interpreter.is_under_valgrind)
		return true;
	const uint64_t *words = (const uint64_t *)(uintptr_t)request->sp;
	for (size_t i = 0; i < request->readable / sizeof(*words); i++)
		if (interpreter_has_code_at(words[i]))
			return true;
	return false;
}

static void take_frames(struct walker *walker, uint32_t depth)
{
	struct managed_walk *walk = &walker->walk;
	while (walker_next(walker)) {
		const struct managed_frame *frame = &walk->frame;
		if (walk->thread.count == depth) {
			walk->thread.end = MANAGED_TOO_DEEP;
			return;
		}
		walker->frames[walk->thread.count++] =
			(struct abi_managed_frame){ frame->identity, frame->sp, frame->position,
						    frame->address };
		if (frame->identity && frame->identity == walk->code.identity &&
		    !is_told(walker, frame->identity))
			add_code(walker);
	}
}

static struct appendix *take(const struct appendix_request *request)
{
	uint32_t depth = request->depth < ABI_MANAGED_DEPTH ? request->depth : ABI_MANAGED_DEPTH;
	struct walker *walker = interpreter.instance.kind && may_be_in_python(request)
					? walker_take(request->sp, depth)
					: NULL;
	if (!walker)
		return NULL;
	struct appendix *appendix = &walker->appendix;
	*appendix = (struct appendix){ .codes = walker->codes, .frames = walker->frames };
	walker->audience = request->audience;
	take_frames(walker, depth);

	const struct managed_thread *thread = &walker->walk.thread;
	appendix->end = (struct abi_managed){
		.anchor = thread->anchor,
		.lock_start = thread->lock_start,
		.codes_size = appendix->end.codes_size,
		.frame_count = thread->count,
		.lock_size = thread->lock_size,
		.kind = thread->kind,
		.version = thread->version,
		.end = thread->end,
		.flags = (thread->holds_lock ? ABI_HOLDS_LOCK : 0) |
			 (thread->is_collecting ? ABI_IS_COLLECTING : 0) |
			 (thread->may_be_anothers ? ABI_MAY_BE_ANOTHERS : 0),
	};
	return appendix;
}

static void give_back(struct appendix *appendix, bool is_published)
{
	struct walker *walker = (struct walker *)appendix;
	if (!is_published)
		appendix->end.codes_size = 0;
	EACH_CODE(code, walker)
	{
		uint64_t mark = mark_of(walker, code->identity);
		/* Pairs with is_told(): who sees the mark stamps its record after this one. */
		atomic_store_explicit(&sent_marks[mark % SENT_CODES], mark, memory_order_release);
	}
	walker_give_back(walker);
}

void python_events_start(void)
{
	static const struct appendix_source source = { take, give_back };
	profd_appendix_set_source(&source);
}

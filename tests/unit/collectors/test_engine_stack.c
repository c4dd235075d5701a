/* stack_build() with a made-up engine. Each of its frames is two words: the address of its
 * function's name, and the return address. */
#include <unistd.h>

#include "stacks/engine_stack.h"
#include "stacks/runtimes/engine/source.h"
#include "tests/unit/suite.h"

extern const char in_leaf[], in_root[];

// clang-format off
__asm__(".pushsection .text\n"
	".cfi_startproc; nop; in_leaf: ret; .cfi_endproc\n"
	".cfi_startproc; .cfi_undefined %rip; call *%rax; in_root: ud2; .cfi_endproc\n"
	".popsection");
// clang-format on

#define LEAF ((uint64_t)in_leaf)
#define ROOT ((uint64_t)in_root)
#define STACK 0x70000
#define CODE 0x100000000ull
#define PAGE 4096
#define MAX_DEPTH 6
/* In place of a name. */
enum { IS_FOREIGN = 1, IS_LOST, STAYS };

#define RUN(ip, ...) run_from(ip, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

static char names[2][8];
#define INNER ((uint64_t)names[0])
#define OUTER ((uint64_t)names[1])
static unsigned namings;

static enum layout_search find_layout(const struct engine_target *target,
				      struct engine_instance *instance, const char **problem)
{
	return LAYOUT_FOUND;
}

static enum engine_step step(struct engine_walk *walk, struct engine_source *source)
{
	struct cursor *cursor = &walk->cursor;
	uint64_t object, ip, text;
	if (!engine_read_stack(source, cursor->sp, &object) ||
	    !engine_read_stack(source, cursor->sp + 8, &ip))
		return ENGINE_UNREADABLE;
	if (object <= STAYS)
		return object == STAYS	   ? ENGINE_STEPPED
		       : object == IS_LOST ? ENGINE_LOST
					   : ENGINE_FOREIGN;
	if (!walk->turn)
		return ENGINE_GOES_ON;
	engine_read(source, &text, sizeof(text), object);
	walk->frames[walk->count++] = (struct engine_frame){
		text, { object }, .position = (uint32_t)(cursor->ip - CODE)
	};
	*cursor = (struct cursor){ ip, cursor->sp + 16, .is_caller = true };
	return ENGINE_STEPPED;
}

static void *names_new(const struct engine_target *target, const struct engine_instance *instance)
{
	return g_memdup2(target, sizeof(*target));
}

static bool name(void *target, const struct engine_frame *frame, uint64_t time,
		 struct engine_site *site)
{
	static uint64_t text;
	namings++;
	target_memory_read(((struct engine_target *)target)->memory, frame->objects[0], &text,
			   sizeof(text));
	site->lines[site->count++] =
		(struct source_line){ (const char *)&text, .line = frame->position };
	return text == frame->identity;
}

static const struct engine_reader engine_reader = { .find_layout = find_layout,
						    .step = step,
						    .names_new = names_new,
						    .names_free = g_free,
						    .name = name };
static const struct managed_reader reader = { RUNTIME_V8, "Toy", .engine = &engine_reader };
static struct runtime_file file = { &reader, .instance.kind = RUNTIME_V8 };
static struct scope scope = { .kind = SCOPE_ALL };
static struct image_store *images;
static struct stack_context context;
static struct thread_capture thread;

static void map(uint64_t start, uint64_t size, const char *path)
{
	struct mapped_file mapped = { .start = { start }, .end = { start + size }, .path = path };
	address_space_map(&thread.process->space, &mapped, 0, 0);
}

static void set_up(void)
{
	images = image_store_new(NULL);
	context = (struct stack_context){ .max_depth = MAX_DEPTH,
					  .processes = process_table_new(&scope, images) };
	stack_context_init(&context);
	thread = (struct thread_capture){
		.process = process_table_thread(context.processes, getpid(), getpid())->process,
		.time = CAPTURED_NOW
	};
	map(CODE, PAGE, NULL);
	thread.walked.stamp = thread.process->space.stamp;
	engine_store_add(context.engines, thread.process, &file);
	strcpy(names[0], "inner");
	strcpy(names[1], "outer");
	namings = 0;
}

static void tear_down(void)
{
	stack_context_clear(&context);
	process_table_free(context.processes);
	image_store_free(images);
}

/* The frames as text. */
static const char *build(enum walk_end end)
{
	static char text[256];
	g_autoptr(stack) stack = stack_build(&context, &thread);
	ck_assert_int_eq(stack->end, end);
	g_autoptr(GString) all = g_string_new(NULL);
	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->depth;
	     frame++)
		if (frame->kind == FRAME_INTERPRETED)
			g_string_append_printf(all, "%s:%u ", frame->function->name.function,
					       frame->line);
		else
			g_string_append(all, frame->image ? "native " : "unknown ");
	g_strlcpy(text, g_strchomp(all->str), sizeof(text));
	return text;
}

static void run_from(uint64_t ip, const uint64_t *words, size_t size)
{
	static uint64_t kept[64];
	static struct copied_memory copy;
	static struct registers registers;
	copy.ranges[0] = (struct memory_range){ STACK, size, memcpy(kept, words, size) };
	register_set(&registers, REGISTER_IP, ip);
	register_set(&registers, REGISTER_SP, STACK);
	thread.registers = &registers;
	thread.memory = copied_memory_open(&copy);
}

static void take_walked(const uint64_t *addresses, uint32_t count, const struct engine_frame *raw)
{
	thread.walked.frames = (struct addresses){ addresses, count };
	thread.walked.engine_frames = raw;
	thread.walked.engine_count = 1;
	thread.walked.end = WALK_REACHED_ROOT;
}

static struct engine_frame inner_frame(uint16_t index)
{
	struct engine_frame raw = { 0, { INNER }, .position = 7, .index = index };
	memcpy(&raw.identity, names[0], sizeof(raw.identity));
	return raw;
}

START_TEST(a_walk_goes_through_the_engine_and_back)
{
	RUN(LEAF, CODE + 3, INNER, CODE + 5, OUTER, ROOT);
	ck_assert_str_eq(build(WALK_REACHED_ROOT), "native inner:3 outer:5 native");
}
END_TEST

START_TEST(each_site_is_named_once_and_new_code_anew)
{
	RUN(CODE + 3, INNER, CODE + 3, INNER, ROOT);
	ck_assert_str_eq(build(WALK_REACHED_ROOT), "inner:3 inner:3 native");
	ck_assert_uint_eq(namings, 1);
	strcpy(names[0], "later");
	ck_assert_str_eq(build(WALK_REACHED_ROOT), "later:3 later:3 native");
}
END_TEST

START_TEST(a_stack_says_why_the_engine_stopped)
{
	RUN(CODE + 3, INNER, CODE + 5, IS_LOST, ROOT);
	ck_assert_str_eq(build(WALK_NO_RULE), "inner:3");
	RUN(CODE + 3, INNER, CODE + 5);
	ck_assert_str_eq(build(WALK_UNREADABLE), "inner:3");
	RUN(CODE + 3, INNER, CODE + 5, IS_FOREIGN, ROOT);
	ck_assert_str_eq(build(WALK_NO_RULE), "inner:3 unknown");
	RUN(CODE + 3, INNER, CODE + 5, STAYS, ROOT);
	ck_assert_str_eq(build(WALK_TOO_DEEP), "inner:3");
}
END_TEST

START_TEST(the_depth_is_bounded)
{
	uint64_t words[4 * MAX_DEPTH];
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		words[i] = i % 2 ? CODE + 1 : INNER;
	run_from(CODE + 2, words, sizeof(words));
	ck_assert_str_eq(build(WALK_TOO_DEEP), "inner:2 inner:1 inner:1 inner:1 inner:1 inner:1");
}
END_TEST

START_TEST(a_walked_frame_whose_object_has_changed_gets_no_name)
{
	struct engine_frame raw = inner_frame(1);
	const uint64_t addresses[] = { LEAF, CODE, ROOT - 1 };
	take_walked(addresses, 3, &raw);
	strcpy(names[0], "later");
	ck_assert_str_eq(build(WALK_REACHED_ROOT), "native [Toy frames missing]:0 native");
	/* The same function, moved. */
	raw.objects[0] = OUTER;
	strcpy(names[1], "inner");
	ck_assert_str_eq(build(WALK_REACHED_ROOT), "native inner:7 native");
}
END_TEST

START_TEST(a_walked_frame_in_a_library_is_not_the_engines)
{
	struct engine_frame raw = inner_frame(1);
	const uint64_t addresses[] = { LEAF, LEAF, ROOT - 1 };
	take_walked(addresses, 3, &raw);
	ck_assert_str_eq(build(WALK_NO_RULE), "native");
}
END_TEST

START_TEST(the_engines_code_leaves_files_out)
{
	map(CODE + (1 << 20), PAGE, NULL);
	map(CODE + (2 << 20), PAGE, "/lib/late.so");
	map(CODE + (3 << 20), PAGE, NULL);
	struct engine *engine = thread.process->engine;
	ck_assert(engine_is_ready(engine));
	ck_assert_uint_eq(engine_code_find(&engine->code, CODE - 1), 0);
	ck_assert_uint_eq(engine_code_find(&engine->code, CODE + (2 << 20) - 1), 1);
	ck_assert_uint_eq(engine_code_find(&engine->code, CODE + (2 << 20)), 0);
	ck_assert_uint_eq(engine_code_find(&engine->code, CODE + (4 << 20)), 2);
	ck_assert_uint_eq(engine_code_find(&engine->code, LEAF), 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, a_walk_goes_through_the_engine_and_back);
	tcase_add_test(tests, each_site_is_named_once_and_new_code_anew);
	tcase_add_test(tests, a_stack_says_why_the_engine_stopped);
	tcase_add_test(tests, the_depth_is_bounded);
	tcase_add_test(tests, a_walked_frame_whose_object_has_changed_gets_no_name);
	tcase_add_test(tests, a_walked_frame_in_a_library_is_not_the_engines);
	tcase_add_test(tests, the_engines_code_leaves_files_out);
}

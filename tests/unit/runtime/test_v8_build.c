/* What tells V8's builtins in a file, and its functions apart. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "stacks/runtimes/engine/source.h"
#include "stacks/runtimes/v8/build.h"
#include "stacks/runtimes/v8/identity.h"
#include "tests/unit/suite.h"

#define MIB (1 << 20)

START_TEST(the_padding_behind_the_code_is_not_taken_for_the_builtins)
{
	/* The table lies at address 0, and one entry for 64 bytes serves all of its functions. */
	enum { ENTRY = 64, TEXT = 4096, SIZE = 64 };
	const int32_t words[32] = { 0x3b031b01, 0,     3,	TEXT,  ENTRY,
				    TEXT + MIB, ENTRY, 4 * MIB, ENTRY, [ENTRY / 4 + 3] = SIZE };
	auto_close int fd = memfd_create("node", MFD_CLOEXEC);
	ck_assert(write(fd, words, sizeof(words)) == sizeof(words) && !ftruncate(fd, 2 * MIB));
	char names[] = "\0.text\0.eh_frame_hdr";
	Elf64_Shdr sections[] = {
		{ 0 },
		{ 1, SHT_PROGBITS, .sh_addr = TEXT, .sh_offset = TEXT, .sh_size = MIB + SIZE },
		{ 7, SHT_PROGBITS, .sh_size = 9 * sizeof(*words) },
	};
	struct elf_file file = {
		.fd = fd,
		.status.st_size = 2 * MIB,
		.segments = &(Elf64_Phdr){ PT_LOAD, .p_filesz = 2 * MIB, .p_memsz = 2 * MIB },
		.segment_count = 1,
		.sections = sections,
		.section_count = G_N_ELEMENTS(sections),
		.section_names = names,
		.section_names_size = sizeof(names),
	};
	struct range builtins = v8_find_builtins(&file);
	ck_assert_uint_eq(builtins.start, TEXT + SIZE);
	ck_assert_uint_eq(builtins.size, MIB - SIZE);
}
END_TEST

/* Of function 3 of script 7, in a heap at @start. */
static uint64_t identity_in_heap(uint64_t start, uint64_t source_length)
{
	enum { SHARED_MAP = 0, SCRIPT_MAP = 2, SOURCE = 4, SHARED = 8, SCRIPT = 16, END = 32 };
	const struct v8_layout layout = {
		.shared_script = 40, .shared_literal_id = 60, .shared_type = 200, .script_type = 201
	};
	const uint64_t pointer = start + 1;
	const uint64_t words[END] = {
		[SHARED_MAP + 1] = 200ull << 32,     [SCRIPT_MAP + 1] = 201ull << 32,
		[SOURCE + 1] = source_length << 32,  [SHARED] = pointer + 8 * SHARED_MAP,
		[SHARED + 5] = pointer + 8 * SCRIPT, [SHARED + 7] = 3ull << 32,
		[SCRIPT] = pointer + 8 * SCRIPT_MAP, [SCRIPT + 1] = pointer + 8 * SOURCE,
		[SCRIPT + 8] = 7ull << 32,
	};
	struct copied_memory copy = { .ranges = {
					      { start, sizeof(words), (const uint8_t *)words } } };
	struct engine_source source = { .memory = copied_memory_open(&copy) };
	struct v8_function function;
	v8_function_forget(&function);
	ck_assert(v8_read_function(&layout, &source, pointer + 8 * SHARED, &function));
	return function.identity;
}

START_TEST(an_identity_outlasts_a_move_but_not_another_script_with_the_same_id)
{
	ck_assert_uint_eq(identity_in_heap(MIB, 100), identity_in_heap(2 * MIB, 100));
	ck_assert_uint_ne(identity_in_heap(MIB, 100), identity_in_heap(MIB, 101));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_padding_behind_the_code_is_not_taken_for_the_builtins);
	tcase_add_test(tests, an_identity_outlasts_a_move_but_not_another_script_with_the_same_id);
}

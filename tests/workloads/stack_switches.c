/* stack_switches WAY SECONDS [mapped [FILE]]: goes from its own stack to two others and back, and
 * works there. With 0 seconds it waits there. The stacks are in the heap, unless they are to be
 * mapped. It maps FILE too. The CFI of each way is of a kind that OCaml 5's runtime has. */
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define STACK_SIZE (1 << 20)

/* Calls @function with the stack pointer just below @top. @record is a word far from both. */
typedef void stack_switch(void (*function)(void), char *top, void *record);
stack_switch by_saved_sp, by_record, by_register, by_frame_pointer;

#define BEGIN(name) ".type " #name ", @function\n" #name ": .cfi_startproc\n"
#define END(name) "ret; .cfi_endproc; .size " #name ", . - " #name "\n"
#define BY_REGISTER(name, reg)                                                        \
	BEGIN(name)                                                                   \
	"push " reg "; .cfi_def_cfa_offset 16; .cfi_offset " reg ", -16\n"            \
	"mov %rsp, " reg "; .cfi_def_cfa_register " reg "\n"                          \
	"mov %rsi, %rsp; call *%rdi; mov " reg ", %rsp; .cfi_def_cfa_register %rsp\n" \
	"pop " reg "; .cfi_def_cfa_offset 8; .cfi_restore " reg "\n" END(name)

// clang-format off
__asm__(".text\n"
	BEGIN(by_saved_sp) ".cfi_signal_frame\n"
	"mov %rsp, -8(%rsi); lea -16(%rsi), %rsp\n"
	/* *(sp + 8) + 8 */
	".cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8\n"
	"call *%rdi; mov 8(%rsp), %rsp; .cfi_def_cfa %rsp, 8\n"
	END(by_saved_sp)

	BEGIN(by_record) ".cfi_signal_frame\n"
	"mov %rsp, (%rdx); mov %rdx, -8(%rsi); lea -16(%rsi), %rsp\n"
	/* *(*(sp + 8) + 0) + 8 */
	".cfi_escape 0x0f, 8, 0x77, 8, 0x06, 0x23, 0, 0x06, 0x23, 8\n"
	"call *%rdi; mov 8(%rsp), %rdx; mov (%rdx), %rsp; .cfi_def_cfa %rsp, 8\n"
	END(by_record)

	BY_REGISTER(by_register, "%rbx")
	BY_REGISTER(by_frame_pointer, "%rbp"));
// clang-format on

static stack_switch *way;
static int64_t duration;
static char *own_stack;
static bool is_mapped;

static char *new_memory(void)
{
	return is_mapped ? aligned_alloc(4096, STACK_SIZE) : sbrk(STACK_SIZE);
}

static FRAME void work(void)
{
	if (duration)
		burn(duration);
	else
		await_cue("waiting");
}

static FRAME void on_second(void)
{
	way(work, own_stack, new_memory() + STACK_SIZE / 2);
}

static FRAME void on_first(void)
{
	way(on_second, new_memory() + STACK_SIZE, new_memory() + STACK_SIZE / 2);
}

FRAME int main(int argc, char **argv)
{
	is_mapped = argc > 3;
	if (argc > 4 &&
	    mmap(NULL, 1, PROT_READ, MAP_SHARED, open(argv[4], O_RDONLY), 0) == MAP_FAILED)
		return 1;
	way = !strcmp(argv[1], "by_saved_sp")	? by_saved_sp
	      : !strcmp(argv[1], "by_record")	? by_record
	      : !strcmp(argv[1], "by_register") ? by_register
						: by_frame_pointer;
	duration = parse_seconds(argv[2]);
	own_stack = (char *)__builtin_frame_address(0) - 1024;
	way(on_first, new_memory() + STACK_SIZE, new_memory() + STACK_SIZE / 2);
	return 0;
}

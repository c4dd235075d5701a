/* A runtime in miniature. It compiles outer, middle and inner, none with a frame pointer, and runs
 * them under run_first(). Then it compiles them again at the same addresses, with other names and
 * frames, and runs those under run_second(). Each run waits for a cue.
 *
 * Arguments: how it tells of its code (map, jitdump, agent or silent), the seconds of a run, and
 * perhaps "fork", to have a child make the first run, or "keep-rbp", to leave that register alone.
 */
#include <profd/agent.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define PAGE 4096
#define SPACING 64

static const char *way, *how;
static FILE *list;
static uint8_t *code, *next;

static void emit(const char *bytes, size_t size)
{
	memcpy(next, bytes, size);
	next += size;
}
#define EMIT(bytes) emit(bytes, sizeof(bytes) - 1)

static void emit_number(int32_t number)
{
	emit((const char *)&number, sizeof(number));
}

static void emit_call(const uint8_t *target)
{
	EMIT("\xe8");
	emit_number((int32_t)(target - next - 4));
}

#define WRITE_WORDS(...) \
	fwrite((uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }), 1, list)

static void write_jitdump(const char *name, const uint8_t *start, uint64_t size, uint32_t line)
{
	uint64_t time = clock_now(CLOCK_MONOTONIC), address = (uintptr_t)start;
	WRITE_WORDS((48 + sizeof("toy.src")) << 32 | 2, time, address, 1, address, line);
	fwrite("toy.src", sizeof("toy.src"), 1, list);
	WRITE_WORDS((56 + strlen(name) + 1 + size) << 32, time, 0, address, address, size, 0);
	fwrite(name, strlen(name) + 1, 1, list);
	fwrite(start, size, 1, list);
}

static void tell(const char *generation, const char *function, const uint8_t *start, uint32_t line)
{
	static uint64_t method;
	char name[32];
	snprintf(name, sizeof(name), "%s_%s", generation, function);
	uint64_t size = next - start, lines[] = { line };
	if (!strcmp(way, "agent")) {
		PROFD_RAISE(method_name, ++method, name);
		PROFD_RAISE(jit_lines, method, (uintptr_t)start, size, "toy.src", 1, lines);
		PROFD_RAISE(jit_done, method, (uintptr_t)start, size);
	} else if (!strcmp(way, "jitdump")) {
		write_jitdump(name, start, size, line);
	} else if (!strcmp(way, "map")) {
		fprintf(list, "%lx %lx %s\n", (uintptr_t)start, size, name);
	}
	fflush(list);
}

static void compile(const char *generation, int32_t frame_size)
{
	uint8_t *outer = code, *middle = outer + SPACING, *inner = middle + SPACING;
	next = inner;
	EMIT("\xb9\x00\x20\x00\x00" /* mov $0x2000,%ecx */
	     "\xff\xc9\x75\xfc"	    /* 1: dec %ecx; jnz 1b */
	     "\xc3");
	tell(generation, "inner", inner, 30);

	next = middle;
	EMIT("\x53\x48\x89\xfb"); /* push %rbx; mov %rdi,%rbx */
	emit_call(inner);
	EMIT("\xff\xd3\x5b\xc3"); /* call *%rbx; pop %rbx; ret */
	tell(generation, "middle", middle, 20);

	next = outer;
	EMIT("\x48\x81\xec"); /* sub $frame_size,%rsp */
	emit_number(frame_size);
	EMIT("\x48\x89\x6c\x24\x08"); /* mov %rbp,8(%rsp) */
	if (strcmp(how, "keep-rbp") != 0)
		EMIT("\x31\xed"); /* xor %ebp,%ebp */
	emit_call(middle);
	EMIT("\x48\x8b\x6c\x24\x08\x48\x81\xc4"); /* mov 8(%rsp),%rbp; add $frame_size,%rsp */
	emit_number(frame_size);
	EMIT("\xc3");
	tell(generation, "outer", outer, 10);
}

static FRAME void back_in_c(void)
{
	for (int i = 0; i < 4; i++)
		thread_cpu_time();
}

/* The alloca() makes the caller's frame depend on the frame pointer that outer saves. */
FRAMELESS void run(int64_t nanoseconds)
{
	__asm__ volatile("" : : "r"(alloca(nanoseconds % 16 + 16)));
	for (int64_t end = thread_cpu_time() + nanoseconds; thread_cpu_time() < end;)
		((void (*)(void (*)(void)))code)(back_in_c);
}

static FRAME void run_first(int64_t nanoseconds)
{
	run(nanoseconds);
}

static FRAME void run_second(int64_t nanoseconds)
{
	run(nanoseconds);
}

static void open_list(void)
{
	char path[64] = "/dev/null";
	if (!strcmp(way, "map"))
		snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	if (!strcmp(way, "jitdump"))
		snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	list = fopen(path, "w+");
	if (!strcmp(way, "jitdump")) {
		WRITE_WORDS(0x14a695444, 62ull << 32 | 40, 0, 0, 0);
		if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(list), 0) ==
		    MAP_FAILED)
			abort();
	}
}

int main(int argc, char **argv)
{
	way = argv[1];
	how = argc > 3 ? argv[3] : "";
	code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	open_list();
	compile("first", 40);
	await_cue("ready");
	pid_t child = strcmp(how, "fork") == 0 ? fork() : -1;
	if (child <= 0)
		run_first(parse_seconds(argv[2]));
	if (child == 0)
		_exit(0);
	wait(NULL);
	await_cue("between");
	compile("second", 2056);
	run_second(parse_seconds(argv[2]));
	await_cue("done");
	return 0;
}

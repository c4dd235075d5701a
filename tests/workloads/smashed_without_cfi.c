/* smashed_without_cfi SECONDS: main calls `skipped`, which calls `smashes`. That has no unwind
 * information and no frame pointer, and wipes its return address. The frame pointer then leads
 * past `skipped`, to main. It works for that much CPU time, waits for a line of input if that is
 * negative, and crashes. */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double seconds;

void work(void);
void smashes(void);

void work(void)
{
	while ((double)clock() < seconds * CLOCKS_PER_SEC)
		for (volatile int i = 0; i < 100000; i++)
			;
	if (seconds < 0 && read(STDIN_FILENO, &(char){ 0 }, 1) < 0)
		return;
	*(volatile int *)8 = 0;
}

__asm__(".text; .type smashes, @function; smashes:"
	"movq $0x41, (%rsp); push %rax; call work; pop %rax; ret; .size smashes, . - smashes");

__attribute__((noinline)) static void skipped(void)
{
	smashes();
	exit(1);
}

int main(int argc, char **argv)
{
	seconds = strtod(argv[1], NULL);
	skipped();
}

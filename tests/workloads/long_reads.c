/* Makes reads that any stop would cut short, until its input ends. Prints how many were. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

static char buffer[4 << 20];

int main(void)
{
	int source = open("/dev/urandom", O_RDONLY);
	unsigned short_reads = 0;
	puts("ready");
	fflush(stdout);
	do {
		short_reads += read(source, buffer, sizeof(buffer)) != sizeof(buffer);
		/* A timer that sees only user mode needs something to see. */
		for (volatile int i = 0; i < 1000000; i++)
			continue;
	} while (poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) == 0);
	printf("%u short\n", short_reads);
	return 0;
}

/* Spends its time in one division, which each round needs from the last. Takes the rounds. */
#include <stdio.h>
#include <stdlib.h>

volatile unsigned long divisor = 3;
unsigned long divide(unsigned long rounds);

__attribute__((noinline)) unsigned long divide(unsigned long rounds)
{
	unsigned long value = 1, by = divisor;
	while (rounds--) {
		value |= 1ul << 63;
		value = value / by; /* hot */
	}
	return value;
}

int main(int argc, char **argv)
{
	printf("%lu\n", divide(strtoul(argv[1], NULL, 10))); /* call */
	return 0;
}

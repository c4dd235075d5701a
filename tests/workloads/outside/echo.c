/* Prints its first argument, whichever C library and word size it is built for. */
#include <stdio.h>

int main(int argc, char **argv)
{
	return puts(argc > 1 ? argv[1] : "") < 0;
}

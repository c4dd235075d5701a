/* Prints the preload libraries that it was started with. */
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
	return puts(getenv("LD_PRELOAD")) < 0;
}

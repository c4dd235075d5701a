/* Waits inside two overloads, one of which has called the other. */
#include <stdio.h>
#include <unistd.h>

__attribute__((noipa)) int wait_in(double)
{
	return pause() + 1;
}

__attribute__((noipa)) int wait_in(int)
{
	return wait_in(1.0) + 1;
}

int main()
{
	puts("ready");
	fflush(stdout);
	return wait_in(1) + 1;
}

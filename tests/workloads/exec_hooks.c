/* A user's own preload library, which stands in front of two of the exec family. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int execv(const char *path, char *const argv[])
{
	exit(puts("own execv") < 0);
}

int execvp(const char *file, char *const argv[])
{
	exit(puts("own execvp") < 0);
}

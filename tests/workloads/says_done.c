/* Makes no system call but the loader's, and one write. */
#include <unistd.h>

int main(void)
{
	return write(STDOUT_FILENO, "done\n", 5) < 0;
}

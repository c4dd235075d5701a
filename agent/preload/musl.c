/* Keeps musl's loader from loading this library, which would end the program for want of glibc's
 * symbols. It takes a file that defines these two names for a copy of itself, and passes it over.
 *
 * Their version is one that nothing asks for. A reference without a version still finds them, so
 * they serve as glibc's do. */
#include "agent/wrappers/next.h"

typedef int main_starter(long a, long b, long c, long d, long e, long f, long g);

extern char glibc_input[] __asm__("_IO_2_1_stdin_");

PROFD_API extern void *own_input __asm__("stdin");
void *own_input = glibc_input;

PROFD_API main_starter start_main __asm__("__libc_start_main");
int start_main(long a, long b, long c, long d, long e, long f, long g)
{
	return ((main_starter *)NEXT_NAMED("__libc_start_main"))(a, b, c, d, e, f, g);
}

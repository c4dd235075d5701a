/* After a line of input: leaks through new, frees through delete, and throws once. */
#include <stdexcept>
#include <string>

#include "tests/workloads/workload.h"

static char *volatile last;

extern "C" FRAME void leak()
{
	last = new char[2 << 20];
}

extern "C" FRAME void frees_all()
{
	std::string text(3 << 20, 'x');
	last = new char[2 << 20];
	delete[] last;
}

extern "C" FRAME void throws()
{
	try {
		throw std::runtime_error("caught");
	} catch (const std::exception &) {
	}
}

int main()
{
	await_cue("ready");
	leak();
	frees_all();
	throws();
	await_cue("done");
}

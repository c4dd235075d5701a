// fiber SECONDS: computes in a fiber of Boost.Context.
#include <boost/context/fiber.hpp>

#include "tests/workloads/workload.h"

FRAME static void work(int64_t nanoseconds)
{
	burn(nanoseconds);
}

int main(int argc, char **argv)
{
	boost::context::fiber([=](boost::context::fiber &&caller) {
		work(parse_seconds(argv[1]));
		return std::move(caller);
	}).resume();
}

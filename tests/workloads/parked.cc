// Three threads wait. After a line of input, the main thread throws what nobody catches.
#include <condition_variable>
#include <iostream>
#include <mutex>
#include <stdexcept>
#include <thread>

namespace parked
{

std::mutex lock;
std::condition_variable never;

[[gnu::noinline]] void wait()
{
	std::unique_lock<std::mutex> held(lock);
	never.wait(held, [] { return false; });
}

[[gnu::noinline]] void fail()
{
	throw std::runtime_error("on purpose");
}

} // namespace parked

int main()
{
	for (int i = 0; i < 3; i++)
		std::thread(parked::wait).detach();
	std::cout << "ready" << std::endl;
	std::cin.get();
	parked::fail();
}

// Two transfers that lock their accounts in opposite orders.
#include <atomic>
#include <cstdio>
#include <mutex>
#include <thread>

namespace bank
{
std::mutex savings;
std::recursive_mutex checking;
} // namespace bank

static std::atomic<int> holders;

template <typename From, typename To> void transfer(From &from, To &to)
{
	std::lock_guard<From> first(from);
	for (holders++; holders < 2;)
		std::this_thread::yield();
	std::lock_guard<To> second(to);
}

int main()
{
	std::thread other([] { transfer(bank::savings, bank::checking); });
	std::puts("ready");
	std::fflush(stdout);
	transfer(bank::checking, bank::savings);
}

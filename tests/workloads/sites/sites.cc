// Allocates and waits through the standard library. Prints "ready" once its threads have started.
#include <unistd.h>

#include <array>
#include <chrono>
#include <condition_variable>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tests/workloads/workload.h"

enum { SIZE = 2 << 20 };

static void *volatile last;

// Rust's library has this name too.
namespace core
{
FRAME void leak_string()
{
	last = new std::string(SIZE - 1, 'x');
}
} // namespace core

FRAMELESS void leak_inlined()
{
	last = (new std::vector<char>(2 * SIZE))->data();
}

FRAME void leak_shared()
{
	last = new std::shared_ptr<std::array<char, 3 * SIZE>>(
		std::make_shared<std::array<char, 3 * SIZE>>());
}

FRAMELESS void sleep_inlined()
{
	std::this_thread::sleep_for(std::chrono::hours(1));
}

FRAME void await_condition()
{
	std::mutex mutex;
	std::unique_lock<std::mutex> lock(mutex);
	std::condition_variable().wait(lock, [] { return false; });
}

FRAME void await_future()
{
	std::promise<int> promise;
	promise.get_future().get();
}

FRAME void await_input()
{
	char byte;
	_exit(read(0, &byte, 1) < 0);
}

int main()
{
	core::leak_string();
	leak_inlined();
	leak_shared();
	std::thread([] { sleep_inlined(); }).detach();
	std::thread(await_condition).detach();
	std::thread(await_future).detach();
	puts("ready");
	fflush(stdout);
	await_input();
}

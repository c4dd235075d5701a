// A pool of threads serves as many requests as each line of input says. Each request leaks a
// little.
#include <condition_variable>
#include <iostream>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tests/workloads/workload.h"

static std::mutex mutex;
static std::condition_variable changed;
static long waiting, unanswered;

FRAME void remember_session()
{
	char *volatile session = new char[4000];
	session[0] = 1;
}

FRAME size_t parse_request()
{
	std::map<int, std::string> headers;
	for (int i = 0; i < 8; i++)
		headers[i] = std::string(3000, 'x');
	return headers.size();
}

static void serve()
{
	for (std::unique_lock lock(mutex);;) {
		changed.wait(lock, [] { return waiting > 0; });
		waiting--;
		lock.unlock();
		parse_request();
		remember_session();
		lock.lock();
		if (--unanswered == 0)
			changed.notify_all();
	}
}

int main()
{
	for (int i = 0; i < 4; i++)
		std::thread(serve).detach();
	std::cout << "ready" << std::endl;
	for (long count; std::cin >> count; std::cout << "served " << count << std::endl) {
		std::unique_lock lock(mutex);
		waiting = unanswered = count;
		changed.notify_all();
		changed.wait(lock, [] { return unanswered == 0; });
	}
	_Exit(0);
}

/* main SECONDS: each function runs for that long, times the number in its BURN. */
#include <stdlib.h>

#include "tests/workloads/namesakes/burn.h"

#ifndef HEAVIER
#define HEAVIER 1
#endif

double unit_seconds;
void left(), right();

APART void overload(int)
{
	BURN(1);
}

APART void overload(double)
{
	BURN(2 * HEAVIER);
}

template <class A, class B> struct pair {
};
template <int N> struct tree {
	typedef pair<typename tree<N - 1>::type, typename tree<N - 1>::type> type;
};
template <> struct tree<0> {
	typedef int type;
};

/* The names differ only after 4,096 bytes. */
template <class T, int UNITS> APART void instance()
{
	BURN(UNITS);
}

int main(int, char **arguments)
{
	unit_seconds = atof(arguments[1]);
	overload(1);
	overload(1.0);
	left();
	right();
	instance<tree<10>::type, 1>();
	instance<tree<10>::type, 2>();
	[]() __attribute__((always_inline))
	{
		BURN(1);
	}
	();
	[]() __attribute__((always_inline))
	{
		BURN(2);
	}
	();
}

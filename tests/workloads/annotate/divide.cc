// As divide.c, with the division in an inlined method.
#include <cstdio>
#include <cstdlib>

namespace svc
{

template <class Number> struct Divisor {
	Number by;

	__attribute__((always_inline)) Number apply(Number value) const
	{
		return value / by; // hot
	}
};

volatile unsigned long divisor = 3;

__attribute__((noinline)) unsigned long divide(unsigned long rounds)
{
	Divisor<unsigned long> third = { divisor };
	unsigned long value = 1;
	while (rounds--)
		value = third.apply(value | 1ul << 63); // inlined
	return value;
}

} // namespace svc

int main(int, char **argv)
{
	std::printf("%lu\n", svc::divide(std::strtoul(argv[1], nullptr, 10)));
}

#include <unistd.h>

static volatile int sink;

namespace shop
{
template <typename T> struct Till {
	__attribute__((noinline)) void open()
	{
		sink += getppid(); /* @open */
	}
};

__attribute__((noinline)) static void trade()
{
	Till<int>().open(); /* @trade */
	sink = sink + 1;
}
} // namespace shop

int main()
{
	shop::trade(); /* @main */
	return sink == 1;
}

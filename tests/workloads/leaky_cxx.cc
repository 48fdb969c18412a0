/* Leaks one FILE from a C++ method. */
#include <cstdio>

namespace storage
{
struct Journal {
	__attribute__((noipa)) bool open(const char *path)
	{
		return std::fopen(path, "r") != nullptr;
	}
};
} // namespace storage

int main()
{
	return storage::Journal().open("/dev/null") ? 0 : 99;
}

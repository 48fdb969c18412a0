// A worker for `bursar soak --send` whose sessions stay reachable. In each iteration one exception
// leaves operator new, and another leaves the program's own code.
#include <array>
#include <cstdint>
#include <forward_list>
#include <iostream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace
{

// With the list's pointer, a node is 64 bytes.
using Session = std::array<char, 56>;

auto &sessions = *new std::forward_list<Session>;
void *volatile kept;
volatile std::size_t too_much = PTRDIFF_MAX / 2;

[[gnu::noipa]] void handle(const std::string &request)
{
	std::map<int, std::string> headers;
	auto body = std::make_unique<std::vector<long>>(100);

	for (int i = 0; i < 4; i++)
		headers[i] = request + " is long enough to be on the heap";
	sessions.emplace_front(); // LEAK new
	kept = body->data();
	throw std::runtime_error(headers[0]);
}

} // namespace

int main()
{
	for (std::string line; std::getline(std::cin, line);) {
		int caught = 0;

		try {
			handle(line);
		} catch (const std::runtime_error &) {
			caught++;
		}
		try {
			kept = ::operator new(too_much);
		} catch (const std::bad_alloc &) {
			caught++;
		}
		std::cout << (caught == 2 ? "ok" : "error") << std::endl;
	}
}

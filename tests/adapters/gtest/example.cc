#include <fcntl.h>
#include <unistd.h>

// The recipe of docs/spans.md, which the test cuts out.
#include "recipe.h"

using Files = BursarTest;

TEST_F(Files, Leaks)
{
	ASSERT_GE(open("/dev/null", O_RDONLY), 0);
}

TEST_F(Files, Clean)
{
	ASSERT_EQ(close(open("/dev/null", O_RDONLY)), 0);
}

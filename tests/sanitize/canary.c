/* canary overflow|overrun|leak: makes that mistake, to prove that its report would be noticed. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
	static char *volatile block;
	volatile int most = INT_MAX;

	block = calloc(1, 1);
	if (!strcmp(argv[argc - 1], "overflow"))
		return most + argc;
	if (!strcmp(argv[argc - 1], "overrun"))
		return block[argc];
	for (int i = 0; i < 100; i++)
		block = calloc(1, 1);
	return 0;
}

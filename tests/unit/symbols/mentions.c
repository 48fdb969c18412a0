/* A plain program that knows about sanitizers, as compilers and many libraries do. */
#include <stdio.h>

extern void __asan_init(void) __attribute__((weak));
extern void __tsan_init(void) __attribute__((weak));

int main(void)
{
	puts("__msan_init runtime.racecall ThreadSanitizer: unexpected memory mapping");
	puts("Shadow memory range interleaves");
	return __asan_init || __tsan_init;
}

/* Dies in the way that its argument names, or leaves a child by vfork. Lines are marked for tests.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int *volatile nowhere;

static void raise_again(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

__attribute__((noinline)) static void fault(void)
{
	*nowhere = 1; /* the fault */
}

/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork) */
__attribute__((noinline)) static void leave_child(void)
{
	if (!vfork()) { /* the vfork */
		execlp("sleep", "sleep", "60", NULL);
		_exit(1);
	}
}
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork) */

int main(int argc, char **argv)
{
	const char *how = argc > 1 ? argv[1] : "";

	if (!strcmp(how, "handled"))
		signal(SIGSEGV, raise_again);
	if (!strcmp(how, "abort"))
		abort(); /* the abort */
	if (!strcmp(how, "vfork"))
		leave_child();
	else
		fault();
	return 0;
}

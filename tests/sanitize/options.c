/*
 * The sanitizers' options are built in, because tests clear the environment and change user, and
 * because variables would reach the instrumented workloads too.
 */
#define LOG "log_path=" SANITIZER_LOGS "/report:log_exe_name=1"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
const char *__asan_default_options(void)
{
	return LOG ":detect_stack_use_after_return=1";
}

const char *__ubsan_default_options(void)
{
	return LOG ":print_stacktrace=1";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

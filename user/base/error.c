#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define MESSAGE_MAX 2048

static thread_local char last_failure[MESSAGE_MAX];

static void record(int error, const char *format, va_list args)
{
	char message[MESSAGE_MAX - 128];

	vsnprintf(message, sizeof(message), format, args);
	snprintf(last_failure, sizeof(last_failure), "%s%s%s", message, error ? ": " : "",
		 error ? strerror(error) : "");
}

void set_failure(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	record(0, format, args);
	va_end(args);
}

int set_errno_failure(const char *format, ...)
{
	int error = errno;
	va_list args;

	va_start(args, format);
	record(error, format, args);
	va_end(args);
	return error;
}

const char *failure(void)
{
	return last_failure;
}

void warn_user(const char *format, ...)
{
	char message[MESSAGE_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	auto_free char *text = text_clean(message, strlen(message));

	fprintf(stderr, "bursar: %s\n", text);
}

#include "symbols/owner.h"

#include <fnmatch.h>
#include <string.h>

#define GO_PACKAGES                                                                              \
	"runtime. runtime/ internal/ sync. sync/ syscall. os. os/ io. io/ bufio. bytes. time. "  \
	"context. reflect. net. net/ crypto/ database/sql. archive/zip. debug/elf. log/syslog. " \
	"mime/multipart. path/filepath. plugin. vendor/golang.org/"
#define JDK_PACKAGES "java. javax. jdk. sun. com.sun."

/* The first row that matches decides. `functions` is a list of prefixes. */
static const struct {
	enum owner owner;
	const char *file, *functions;
} owners[] = {
	{ OWNER_FRAMEWORK, "*/_pytest/*", nullptr },
	{ OWNER_FRAMEWORK, "*/pluggy/*", nullptr },
	{ OWNER_FRAMEWORK, "*/unittest/case.py", nullptr },
	{ OWNER_FRAMEWORK, "*/unittest/suite.py", nullptr },
	{ OWNER_FRAMEWORK, "*/unittest/runner.py", nullptr },
	{ OWNER_FRAMEWORK, "*/unittest/main.py", nullptr },
	{ OWNER_FRAMEWORK, "*.java",
	  "org.junit. junit. org.testng. org.apache.maven. org.gradle." },
	{ OWNER_FRAMEWORK, "*.go", "testing." },
	{ OWNER_FRAMEWORK, "node:internal/test_runner/*", nullptr },
	{ OWNER_FRAMEWORK, "*/gtest.cc", nullptr },
	{ OWNER_FRAMEWORK, "*/library/test/src/*", nullptr },
	{ OWNER_PACKAGE, "*/site-packages/*", nullptr },
	{ OWNER_PACKAGE, "*/dist-packages/*", nullptr },
	{ OWNER_PACKAGE, "*/node_modules/*", nullptr },
	{ OWNER_PACKAGE, "*/pkg/mod/*", nullptr },
	{ OWNER_PACKAGE, "*/.cargo/registry/*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*/lib/python3*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*/lib64/python3*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "<frozen *", nullptr },
	{ OWNER_STANDARD_LIBRARY, "node:*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "/rustc/*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*/library/alloc/src/*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*/library/core/src/*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*/library/std/src/*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*/include/c++/*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*/libstdc++-v3/*", nullptr },
	{ OWNER_STANDARD_LIBRARY, "*.java", JDK_PACKAGES },
	{ OWNER_STANDARD_LIBRARY, "", JDK_PACKAGES },
	{ OWNER_STANDARD_LIBRARY, "*.go", GO_PACKAGES },
	{ OWNER_STANDARD_LIBRARY, "*.s", GO_PACKAGES },
};

static bool has_prefix_in(const char *text, const char *prefixes)
{
	for (size_t length; (length = strcspn(prefixes, " "));
	     prefixes += length + (prefixes[length] == ' '))
		if (!strncmp(text, prefixes, length))
			return true;
	return false;
}

enum owner frame_owner(const struct frame *frame)
{
	const char *function = frame->function ?: "";

	if (frame->kind == FRAME_INTERPRETER)
		return OWNER_INTERPRETER;
	for (size_t i = 0; i < ARRAY_SIZE(owners); i++)
		if ((!owners[i].functions || has_prefix_in(function, owners[i].functions)) &&
		    !fnmatch(owners[i].file, frame->file ?: "", 0))
			return owners[i].owner;
	return OWNER_USER;
}

bool frame_in_libc(const struct frame *frame)
{
	return has_prefix_in(basename(frame->module ?: ""),
			     "libc. libc- libpthread ld-linux ld-musl [vdso]");
}

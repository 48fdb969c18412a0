/* The input is a policy file. Whatever it says, it lends no privilege and can be passed on. */
#include <sys/mman.h>

#include "config/options.h"
#include "fuzz.h"

static void pass_on(const struct options *options)
{
	struct settings settings = options_export(options, FOR_RUN);
	struct options copy;

	options_init(&copy, FOR_RUN);
	vec_foreach(setting, &settings.list)
		if (options_set_untrusted(&copy, FOR_RUN, setting->name, setting->value))
			abort();
	assert(!memcmp(copy.limit, options->limit, sizeof(copy.limit)));
	assert(copy.leaks == options->leaks);
	settings_free(&settings);
	options_free(&copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_close int fd = memfd_create("policy", 0);
	auto_free char *path = format_string("/proc/self/fd/%d", fd);
	struct options options;

	if (write(fd, data, size) != (ssize_t)size)
		abort();
	options_init(&options, FOR_RUN);
	if (options_parse(&options, FOR_RUN, 3, (char *[]){ "run", "--config", path, nullptr }, "",
			  nullptr) > 0)
		pass_on(&options);
	else
		assert(strstr(failure(), path) || strstr(failure(), "--"));
	assert(!options.user && !options.also_cgroups.list.count && !options.output[FORMAT_JSON]);
	options_free(&options);
	return 0;
}

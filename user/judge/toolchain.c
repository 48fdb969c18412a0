#include "judge/toolchain.h"

#include <string.h>
#include <sys/param.h>

#include "base/glob.h"
#include "base/memory.h"

/* A name alone is not enough: a project may build an `as` or a `make` of its own, and test it. */
const struct tool_group toolchain[] = {
	{ "Compilers", "bin",
	  "cc c++ cpp gcc g++ gfortran gccgo clang clang++ flang nvcc nasm yasm rustc rustdoc "
	  "clippy-driver javac javadoc esbuild ccache sccache distcc" },
	{ "Linkers and binutils", "bin",
	  "as ld ld.bfd ld.gold gold lld ld.lld rust-lld mold ar gcc-ar gcc-nm gcc-ranlib ranlib "
	  "nm "
	  "strip objcopy objdump readelf dwz patchelf gcov jar llvm-ar llvm-nm llvm-objcopy "
	  "llvm-cov llvm-profdata" },
	{ "Build tools", "bin",
	  "make gmake bmake ninja samu cmake ctest cpack go cargo cargo-clippy cargo-nextest "
	  "rustup "
	  "pkg-config pkgconf" },
	{ "Generators and linters", "bin",
	  "bison flex m4 gperf protoc swig msgfmt msgmerge xgettext doxygen clang-format "
	  "clang-tidy "
	  "clang-scan-deps gofmt rustfmt" },
	{ "Utilities of recipes", "bin", "awk gawk mawk flock git jq patch tac tar xz" },
	{ "The system's utilities", "usr/bin",
	  "cp mv ln rm install sort split sed grep find xargs diff cmp gzip bzip2 zstd zip unzip" },
	{ "GCC's own programs", "lib/gcc/", nullptr },
	{ "GCC's own programs", "lib64/gcc/", nullptr },
	{ "GCC's own programs", "lib/gcc-cross/", nullptr },
	{ "GCC's own programs", "libexec/gcc/", nullptr },
	{ "Go's own programs", "pkg/tool/linux_*/", nullptr },
	{ "Git's own programs", "git-core/git*", nullptr },
	{ "Autoconf's probes", "conftest", nullptr },
	{ "CMake's probes", "CMakeFiles/*/cmTC_*", nullptr },
	{ "Meson's probes", "meson-private/", nullptr },
	{},
};

/* "/usr/bin/x86_64-linux-gnu-gcc-12" gives "gcc". The caller frees it. */
static char *plain_name(const char *exe)
{
	static const char *const targets[] = { "-linux-", "-none-", "-w64-", "-unknown-" };
	const char *name = basename(exe);

	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		const char *target = strstr(name, targets[i]);
		const char *abi_end = target ? strchr(target + strlen(targets[i]), '-') : nullptr;

		if (abi_end) {
			name = abi_end + 1;
			break;
		}
	}

	char *plain = must(strndup(name, (strstr(name, " (deleted)") ?: strchr(name, 0)) - name));
	char *dash = strrchr(plain, '-');

	if (dash && !dash[1 + strspn(dash + 1, "0123456789.")])
		*dash = '\0';
	return plain;
}

static bool has_word(const char *words, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = words; length && !strchr(word, ' ') && (at = strstr(at, word)); at++)
		if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

bool is_toolchain(const char *exe)
{
	auto_free char *name = plain_name(exe);
	auto_free char *folder = must(strndup(exe, MAX(basename(exe) - exe, 1) - 1));

	for (const struct tool_group *group = toolchain; group->what; group++)
		if (group->names ? has_word(group->names, name) && glob_file(group->path, folder)
				 : glob_file(group->path, exe))
			return true;
	return false;
}

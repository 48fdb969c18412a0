#include "symbols/vdso.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/memory.h"

int vdso_open(void)
{
	const Elf64_Ehdr *image = (void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(*-no-int-to-ptr)
	int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd < 0)
		return -1;

	/* The section headers come last. */
	size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;

	if (write(fd, image, size) != (ssize_t)size)
		cleanup_fd(&fd);
	return fd;
}

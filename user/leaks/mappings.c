#include "leaks/mappings.h"

#include <ctype.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/error.h"
#include "base/procfs.h"

/* "7f00-7f10 rw-s 00000000 00:01 1042   /memfd:cache (deleted)" */
static void parse_mapping(struct mapping *mapping, char *at)
{
	uint64_t start = strtoull(at, &at, 16);

	mapping->bytes = strtoull(at + 1, &at, 16) - start;
	mapping->executable = at[3] == 'x';
	mapping->inaccessible = !strncmp(at, " ---", 4);
	mapping->shared = at[4] == 's';
	mapping->offset = strtoull(at + 5, &at, 16);
	mapping->id.base = start - mapping->offset;

	unsigned major = strtoul(at, &at, 16), minor = strtoul(at + 1, &at, 16);

	mapping->id.device = makedev(major, minor);
	mapping->id.inode = strtoull(at, &at, 10);
	mapping->path = at + strspn(at, " ");
}

/* Huge pages from hugetlbfs are resident too, but not part of Rss. */
static uint64_t resident_bytes(const char *line)
{
	static const char *const keys[] = { "Rss:", "Shared_Hugetlb:", "Private_Hugetlb:" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (!strncmp(line, keys[i], strlen(keys[i])))
			return 1024 * strtoull(line + strlen(keys[i]), nullptr, 10);
	return 0;
}

int mappings_read(struct mappings *mappings, int dir, bool with_resident)
{
	struct mapping *latest = nullptr;

	*mappings = (struct mappings){ .text = procfs_read(dir, with_resident ? "smaps" : "maps",
							   nullptr) };
	if (!mappings->text)
		return fail_errno("cannot read the mappings");
	for (char *rest = mappings->text, *line; (line = strsep(&rest, "\n")) && *line;) {
		if (!isupper((unsigned char)*line)) {
			latest = vec_push(&mappings->list);
			parse_mapping(latest, line);
		} else if (latest) {
			latest->resident += resident_bytes(line);
		}
	}
	return 0;
}

void mappings_free(struct mappings *mappings)
{
	vec_free(&mappings->list);
	free(take(mappings->text));
}

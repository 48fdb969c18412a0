#include "launch/identity.h"

#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/units.h"

#define ID_MAX 0xfffffffeU

int identity_find(struct identity *identity, const char *user)
{
	const char *sudo_uid = geteuid() ? nullptr : getenv("SUDO_UID");
	const char *sudo_gid = user ? nullptr : getenv("SUDO_GID");
	uint64_t uid, gid;

	*identity = (struct identity){};
	if (getuid() != geteuid() || getgid() != getegid())
		return fail(EPERM,
			    "bursar must not be setuid or setgid; use sudo or 'bursar serve'");
	if (!user && (!sudo_uid || !strcmp(sudo_uid, "0")))
		return 0;

	const struct passwd *entry = user ? getpwnam(user) : nullptr;

	if (!entry && parse_count(user ?: sudo_uid, ID_MAX, &uid))
		return fail(EINVAL, "%s: there is no user '%s'", user ? "--user" : "SUDO_UID",
			    user ?: sudo_uid);
	entry = entry ?: getpwuid(uid);
	if (entry) {
		*identity = (struct identity){ true, entry->pw_uid, entry->pw_gid,
					       must(strdup(entry->pw_name)),
					       must(strdup(entry->pw_dir)) };
		return 0;
	}
	if (!sudo_gid || parse_count(sudo_gid, ID_MAX, &gid))
		gid = uid;
	*identity = (struct identity){ true, uid, gid, nullptr, nullptr };
	return 0;
}

int identity_assume(const struct identity *identity)
{
	if (!identity->changes || (identity->uid == getuid() && identity->uid))
		return 0;
	if ((identity->name ? initgroups(identity->name, identity->gid) : setgroups(0, nullptr)) ||
	    setgid(identity->gid) || setuid(identity->uid))
		return errno;
	setenv("HOME", identity->home ?: "/", true);
	if (identity->name) {
		setenv("USER", identity->name, true);
		setenv("LOGNAME", identity->name, true);
	} else {
		unsetenv("USER");
		unsetenv("LOGNAME");
	}
	return 0;
}

void identity_free(struct identity *identity)
{
	free(identity->name);
	free(identity->home);
}

/*
 * Linked into the static binary alone. glibc would load the host's NSS modules into it, and those
 * of another glibc crash there. The modules named here are part of glibc itself since 2.34.
 */
#include <nss.h>

__attribute__((constructor)) static void use_builtin_name_services(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
	__nss_configure_lookup("services", "files");
	__nss_configure_lookup("protocols", "files");
	__nss_configure_lookup("hosts", "files dns");
}

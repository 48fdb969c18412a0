/* Which of the host's protections made the kernel refuse to load the programs. */
#pragma once

#include <stdint.h>

/* Fails if AppArmor is why one of these capabilities, a bit each, is lacking. */
int refusal_by_apparmor(uint64_t lacking);
/* Fails with that error, and with the cause and its remedy. */
int refusal_explain(int error);

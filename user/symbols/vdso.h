/* The vDSO as a file. The kernel maps the same one into every 64-bit process, so ours will do. */
#pragma once

#define VDSO_PATH "[vdso]"

/* A new fd, or -1. */
int vdso_open(void);

#pragma once

/* The helper is this program run again, with this as its argv[0]. */
#define SYMBOL_HELPER_NAME "bursar-symbols"

/*
 * The helper's side of protocol.h. When the socket closes it returns a status for _exit(): the
 * sandbox would not let exit handlers run.
 */
int serve_symbols(void);

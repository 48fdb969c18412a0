#pragma once

/* The helper's side of protocol.h. Returns when the socket closes. */
void serve_symbols(int socket);

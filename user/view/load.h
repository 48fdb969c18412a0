#pragma once

#include <jansson.h>

/*
 * Reads a saved report; "-" is standard input. Sound JSON that is something else gives -ENOMSG.
 * Past the schema number, nothing about the fields is promised.
 */
int report_load(const char *path, json_t **report);

#pragma once

#include <jansson.h>

/* Reads any JSON file; "-" is standard input. */
int document_load(const char *path, json_t **document);

/*
 * The same for a saved report. Sound JSON that is something else gives -ENOMSG.
 * Past the schema number, nothing about the fields is promised.
 */
int report_load(const char *path, json_t **report);

#pragma once

#include "base/json.h"

/* Reads any JSON file; "-" is standard input. */
int document_load(const char *path, json_t **document);

/* Its long lists are lazy, and are read from the file row by row. */
struct saved_report {
	json_t *json;
	FILE *file;
};

/*
 * Sound JSON that is no report gives -ENOMSG. Past the schema number, nothing about the fields is
 * promised. Free the report whatever this returns.
 */
int report_load(const char *path, struct saved_report *report);
void saved_report_free(struct saved_report *report);

#define auto_saved __attribute__((cleanup(saved_report_free)))

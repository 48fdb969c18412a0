#pragma once

#include "base/json.h"
#include "judge/verdict.h"
#include "view/columns.h"

/* Reads any JSON file; "-" is standard input. */
int document_load(const char *path, json_t **document);

/* Its long lists are lazy, and are read from the file row by row. */
struct saved_report {
	json_t *json;
	FILE *file;
	struct judgement judgement;
	/* If the caller sets it, the spans go there, and the JSON has an empty list. */
	struct columns *spans;
};

/*
 * Sound JSON that is no report gives -ENOMSG. Past the schema number, nothing about the fields is
 * promised. Free the report whatever this returns.
 */
int report_load(const char *path, struct saved_report *report);
/* For one that came over the socket. */
int report_parse(const char *text, struct saved_report *report);
void saved_report_free(struct saved_report *report);

#define auto_saved __attribute__((cleanup(saved_report_free)))

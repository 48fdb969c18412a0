/* Files that are built into the binary. */
#pragma once

extern const char page_style[];
extern const char report_schema[];

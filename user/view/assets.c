#include "view/assets.h"

/* view.mk rebuilds this file when one of them changes. */
#define EMBED(name, path)                                                                     \
	__asm__(".pushsection .rodata\n.global " #name "\n" #name ":\n.incbin \"" path "\"\n" \
		".byte 0\n.popsection")

EMBED(page_style, "user/view/page.css");
EMBED(report_schema, "docs/report.schema.json");

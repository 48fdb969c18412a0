/* The spans that used most of each measure: --heaviest. */
#pragma once

#include "view/views.h"

/* A shallow copy of the report, with the `heaviest` key. */
json_t *with_heaviest(const json_t *report, size_t most);

/* Each writes nothing for a report without that key. */
view_fn heaviest_text, heaviest_markdown;

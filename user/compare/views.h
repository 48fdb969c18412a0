/* The views of a comparison's JSON. */
#pragma once

#include "view/views.h"

view_fn comparison_text, comparison_markdown, comparison_junit, comparison_html;

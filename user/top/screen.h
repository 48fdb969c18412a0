/* The live screen and its keys. */
#pragma once

#include "top/top.h"

int screen_open(struct screen **screen, struct top *top);
/* Gives the terminal back. Takes nullptr. */
void screen_close(struct screen *screen);
void screen_show_sample(struct screen *screen);

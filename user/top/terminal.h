/* The terminal, through ncurses. There is one, so it has no handle. */
#pragma once

#include <curses.h>

int terminal_open(void);
void terminal_close(void);
/* After SIGWINCH. */
void terminal_resize(void);

/* Fills a line with cleaned text, cut at the edge. What the locale cannot show reads \xNN. */
void terminal_put(int y, const char *text, attr_t look);

enum {
	PAIR_BAR = 1,
	PAIR_WARNING,
};

/* A coloured bar, or without colours reversed text. */
attr_t terminal_bar(void);

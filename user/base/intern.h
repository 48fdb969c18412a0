/* Strings that are stored once, however many records have them. Any thread may call these. */
#pragma once

/*
 * A reference to the one copy of the text, cleaned as by text_clean(); NULL for NULL. Two interned
 * strings are equal only if they are the same pointer.
 */
const char *intern(const char *bytes);
/* Takes NULL too. */
void intern_put(const char *text);

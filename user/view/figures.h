/* Numbers as people read them. `say_duration(ns).text` lasts to the end of the statement. */
#pragma once

struct figure {
	char text[48];
};

struct figure say_duration(double ns);
struct figure say_size(double bytes);
struct figure say_count(double count);
struct figure say_percent(double fraction);
/* "1 fd", "1,200 fds", "2 processes". */
struct figure say_many(double count, const char *noun);

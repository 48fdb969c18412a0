/* The report's figures as people read them. They come from number(), so they are in range. */
#pragma once

#include "base/units.h"

struct quantity say_duration(double ns);
/* Durations that are compared in one sentence read best in one unit. */
struct quantity say_beside(double ns, double whole);
struct quantity say_size(double bytes);
/* Takes any number, also a negative one. */
struct quantity say_count(double count);
struct quantity say_percent(double fraction);
/* So much an iteration: "0.25", "32.2 B", "4096 B". */
struct quantity say_pace(double pace, bool in_bytes);
/* "1 fd", "1,200 fds", "2 processes". */
struct quantity say_many(double count, const char *noun);

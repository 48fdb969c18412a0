/* What each thread was doing when a limit on time fired. */
#pragma once

#include "core/core.h"

/* Takes all that a kill would destroy. The slow part, unwinding, waits for the report. */
void hang_gather(struct hang *hang, struct core *core, uint32_t account, uid_t viewer,
		 uid_t peer_viewer);
/* `since` is when it last made progress. */
void hang_note_polling(struct hang *hang, const struct polling *polling, uint64_t since);

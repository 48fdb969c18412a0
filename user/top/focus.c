#include "top/focus.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "core/starvation.h"
#include "report/json.h"

bool focus_is_on(const struct focus *focus, enum grouping by, const struct row *row)
{
	if (!focus->account || focus->by != by)
		return false;
	return by == BY_CGROUP ? !strcmp(focus->cgroup, row->cgroup) : focus->serial == row->serial;
}

/* `row` is a process's, in the tree. */
static bool includes(const struct focus *focus, const struct row *row)
{
	if (focus->by == BY_CGROUP)
		return focus_is_on(focus, BY_CGROUP, row);
	while (focus->by == BY_TREE && row->parent && row->serial != focus->serial)
		row = row->parent;
	return row->serial == focus->serial;
}

/* What a member starts is a member too, until the next sample shows that it does not belong. */
int focus_follow(struct focus *focus, struct machine *machine, const struct groupings *groupings)
{
	focus->members = 0;
	vec_foreach(row, &groupings->by[BY_TREE].list) {
		if (!focus->account || !row->alive || !row->pid)
			continue;

		bool wanted = includes(focus, row);

		focus->members += wanted;
		if (wanted == (row->account == focus->account))
			continue;

		int moved = members_adopt(machine->engine, focus->account, ADOPT_PROCESS,
					  (pid_t)row->pid, wanted ? 0 : ADOPT_RELEASE);

		if (moved < 0)
			return moved;
	}
	return 0;
}

static char *title_of(enum grouping by, const struct row *row)
{
	if (by == BY_CGROUP)
		return format_string("the cgroup %s", row->cgroup);
	return format_string("%s (pid %u)%s", row->name, row->pid,
			     by == BY_TREE ? " and its descendants" : "");
}

int focus_open(struct focus *focus, struct machine *machine, const struct groupings *groupings,
	       enum grouping by, const struct row *row)
{
	if (by != BY_CGROUP && !row->alive)
		return fail(ESRCH, "%s has ended; open its parent's tree, or its cgroup",
			    row->name);
	if (row->pid == (uint32_t)getpid())
		return fail(EINVAL, "bursar top cannot open its own row");

	int account = account_open(machine->engine, &(struct account_setup){
							    .parent = machine->account,
							    .owner = ANY_OWNER,
						    });

	if (account < 0)
		return account;
	focus_close(focus, machine);
	*focus = (struct focus){
		.account = account,
		.by = by,
		.serial = row->serial,
		.cgroup = must(strdup(row->cgroup)),
		.title = title_of(by, row),
		.steal_before_ns = steal_so_far(),
	};
	return focus_follow(focus, machine, groupings);
}

void focus_close(struct focus *focus, struct machine *machine)
{
	if (focus->account)
		account_close(machine->engine, focus->account);
	free(focus->cgroup);
	free(focus->title);
	*focus = (struct focus){};
}

json_t *focus_report(const struct focus *focus, struct machine *machine)
{
	struct books books = account_books(machine->engine, focus->account);
	int64_t steal = focus->steal_before_ns < 0 ? -1 : steal_so_far() - focus->steal_before_ns;

	/* For the names of the culprits' cgroups. */
	engine_drain(machine->engine);

	struct starvation *waits =
		starvation_report(machine->engine, focus->account, books.wait_ns, ANY_OWNER, steal);
	json_t *json =
		json_pack("{so sI sI so sI sI so}", "name", json_text(focus->title), "members",
			  (json_int_t)focus->members, "wall_ns", books.wall_ns, "wall_split",
			  wall_split_json(books.state_ns), "cpu_ns", books.cpu_ns, "wait_ns",
			  books.wait_ns, "starvation", starvation_json(waits));

	starvation_free(waits);
	return json;
}

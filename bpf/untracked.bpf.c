// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * A task that gets no slot is outside every budget, so an account with ACCOUNT_KILL_ON_OVERFLOW is
 * killed at once. Such tasks and their descendants are listed for the loader's sweep. The list
 * stays short, because whoever adds to it by forking is killed on the spot.
 */
#include "enforce.h"
#include "tasks.h"
#include "untracked.h"

__weak __u32 overflow_step(__u32 slot, struct untracked_task *entry, __u64 now)
{
	struct account *account = account_at(slot);

	if (!account || !entry || !(account->flags & ACCOUNT_KILL_ON_OVERFLOW))
		return 0;
	if (!account->kill_at || account->kill_at > now)
		account->kill_at = now;
	entry->account = slot;
	entry->serial = account->serial;
	return account->parent;
}

__weak int untracked_add(__u64 task, __u32 account)
{
	struct untracked_task entry = { .pid = visible_tgid(AS(task_struct, task)) };
	__u64 now = bpf_ktime_get_ns();

	walk_up(account, overflow_step, &entry, now);
	if (entry.account) {
		shared.any_untracked = true;
		bpf_map_update_elem(&untracked, &task, &entry, BPF_ANY);
	}
	return lose(account, LOST_TASKS);
}

__weak int untracked_inherit(__u64 task, __u64 creator)
{
	struct untracked_task *entry = bpf_map_lookup_elem(&untracked, &creator);
	struct account *account = entry ? account_at(entry->account) : nullptr;

	if (!account || account->serial != entry->serial)
		return 0;
	untracked_add(task, entry->account);

	/* A thread of a member process is left to the sweep, which knows whom to spare. */
	struct task_struct *current = bpf_get_current_task_btf();

	if (account->kill_at && !member(current->group_leader) && may_signal(account, current))
		bpf_send_signal(SIGKILL);
	return 0;
}

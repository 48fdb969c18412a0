/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "tasks.h"

/* Describes the process of any task, member or not. */
static __always_inline void suspect_read(struct suspect *who, struct task_struct *task,
					 __u64 cgroup)
{
	struct thread *thread = known_at(task);
	struct account *account = account_at(thread ? thread->account : 0);

	who->cgroup = cgroup_id(cgroup);
	who->pid = visible_tgid(task);
	who->uid = READ(AS(cred, READ(task, real_cred)), euid.val);
	who->account = account ? account->lineage[0] : 0;
	who->serial = account ? account->serial : 0;
	read_comm(who->comm, READ(task, group_leader));
}

/* A task's state under one controller, of either version of cgroups. */
#define controller_of(task, id)                                                                \
	read_word((__u64)READ(task, cgroups) + bpf_core_field_offset(AS(css_set, 0)->subsys) + \
		  sizeof(void *) * bpf_core_enum_value(enum cgroup_subsys_id, id))
#define has_controller(id) bpf_core_enum_value_exists(enum cgroup_subsys_id, id)

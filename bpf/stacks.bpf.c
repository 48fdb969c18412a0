// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * User stacks, kept raw and once each. An unwinder starts from the registers and reads only return
 * addresses and saved stack pointers. So a stack whose registers match a stored one, and which has
 * the same words wherever the stored one had such a word, unwinds to the very same frames.
 */
#include "names.h"
#include "regions.h"
#include "stacks.h"

#define LOWEST_ADDRESS 0x10000
#define WORD_MASK (STACK_BYTES / 8 - 1)
#define WORDS_AT_ONCE 16
#define WORDS_SKIPPED 12
#define CACHE_SETS 256
#define CACHE_WAYS 4

/* The stacks last seen with given registers. Different callers can leave the same registers. */
struct cache_set {
	__u64 keys[CACHE_WAYS];
	__u64 stacks[CACHE_WAYS];
	__u32 next;
};

MAP(stack_cache, ARRAY, __u32, struct cache_set, CACHE_SETS, 0);

/* A stack of Python frames holds a reference to its native one, whose id both of these return. */
static __always_inline __u64 reference_in(void *map, __u64 stack, __s64 change)
{
	struct stored_stack *stored = stack ? bpf_map_lookup_elem(map, &stack) : nullptr;

	if (!stored || atomic_add(&stored->references, change) + change > 0)
		return 0;

	__u64 native = stored->event.native;

	return (int)bpf_map_delete_elem(map, &stack) ? 0 : native;
}

static __always_inline __u64 send_from(void *map, __u64 stack, __u64 time)
{
	struct stored_stack *stored = bpf_map_lookup_elem(map, &stack);

	if (!stored || stored->sent_at >= time)
		return 0;
	if (send(&stored->event, sizeof(stored->event), false))
		stored->sent_at = time;
	return stored->event.native;
}

__weak int stack_reference(__u64 stack, __s64 change)
{
	if (stack & STACK_OF_PYTHON)
		stack = reference_in(&python_stacks, stack, change);
	reference_in(&stacks, stack, change);
	return 0;
}

__weak int stack_send(__u64 stack, __u64 time)
{
	if (stack & STACK_OF_PYTHON)
		stack = send_from(&python_stacks, stack, time);
	send_from(&stacks, stack, time);
	return 0;
}

static __always_inline __u64 if_on_stack(__u64 value, __u64 sp, __u64 bytes)
{
	return value - sp < bytes ? value : 0;
}

/* A goroutine's struct begins with the bounds of its stack. */
static __always_inline __u64 goroutine_stack_end(__u64 goroutine, __u64 sp)
{
	__u64 bounds[2], size;

	bpf_probe_read_user(bounds, sizeof(bounds), (void *)goroutine);
	size = bounds[1] - bounds[0];
	return sp - bounds[0] < size && size >= 2048 && !(size & (size - 1)) ? bounds[1] : ~0ULL;
}

__weak int stack_measure(struct scratch *scratch, __u64 mm, __u64 registers)
{
	if (!scratch)
		return false;

	struct raw_stack *raw = &scratch->stack.stored.event.raw;
	struct pt_regs *regs = (struct pt_regs *)scratch->stack.words;
	__u64 start = READ(AS(mm_struct, mm), start_stack);

	bpf_probe_read_kernel(regs, sizeof(*regs), (void *)registers);

	__u64 sp = frame_registers(regs).sp;

	if (!mm || !runs_64_bit_code(regs) || !region_find(&scratch->region, mm, sp))
		return false;

	/* A copy that crosses the end of the mapping would fail whole. */
	__u64 bytes = min(scratch->region.last + 1 - sp, STACK_BYTES);

	bytes = min(bytes, start - sp);
	if (mm == (__u64)READ(AS(task_struct, bpf_get_current_task()), mm))
		bytes = min(bytes, goroutine_stack_end(goroutine_register(regs), sp) - sp);
	scratch->stack.mm = mm;
	scratch->stack.bytes = bytes;
	raw->ip = unwinding_start(regs);
	raw->sp = sp;
	raw->bp = if_on_stack(frame_registers(regs).bp, sp, STACK_BYTES);
	raw->bx = if_on_stack(frame_registers(regs).bx, sp, STACK_BYTES);
	return true;
}

/* Notes the mapping that region_find() has found. Its file gets an id later, off this deep path. */
__weak int module_add(struct scratch *scratch)
{
	if (!scratch)
		return 0;

	struct raw_stack *raw = &scratch->stack.stored.event.raw;
	struct vm_area_struct *vma = AS(vm_area_struct, scratch->region.vma);
	__u64 file = (__u64)READ(vma, vm_file);

	if (scratch->region.first == (__u64)READ(AS(mm_struct, scratch->stack.mm), context.vdso))
		file = VDSO_FILE;
	if (!file)
		return 0;
#pragma unroll
	for (int i = 0; i < STACK_MODULES; i++)
		if (raw->modules[i].start == scratch->region.first)
			return 0;

	struct stack_module module = {
		.file = file,
		.start = scratch->region.first,
		.length = scratch->region.last + 1 - scratch->region.first,
		.page_offset = READ(vma, vm_pgoff) * (PAGE_SIZE / STACK_PAGE_BYTES),
	};
	/* Checked after the last call: 6.1 forgets the bounds of a register that was spilled. */
	__u64 count = raw->module_count;

	if (count >= STACK_MODULES)
		return 0;
	raw->modules[count] = module;
	raw->module_count = count + 1;
	return 0;
}

__weak int is_code(struct scratch *scratch, __u64 address)
{
	if (!scratch)
		return false;
#pragma unroll
	for (int i = 0; i < REGIONS_SEEN; i++)
		if (address - scratch->stack.seen[i].first < scratch->stack.seen[i].size)
			return (int)scratch->stack.seen[i].is_code;

	struct region *region = &scratch->region;

	/* When in doubt keep the word: dropping a return address could match another's stack. */
	if (!region_find(region, scratch->stack.mm, address))
		return true;

	bool code = region->vma && READ(AS(vm_area_struct, region->vma), vm_flags) & VM_EXEC;

	scratch->stack.seen[scratch->stack.next_seen++ % REGIONS_SEEN] =
		(struct seen_region){ region->first, region->last + 1 - region->first, code };
	if (code)
		module_add(scratch);
	return code;
}

static __always_inline bool may_be_address(__u64 word)
{
	return word - LOWEST_ADDRESS < HIGHEST_USER_ADDRESS;
}

/* Most words are not addresses, and a loop round for each would dominate the cost. */
static __always_inline __u64 skip_some_words(struct scratch *scratch)
{
	const __u64 *words = &scratch->stack.words[scratch->stack.cursor & WORD_MASK];

#pragma unroll
	for (int i = 0; i < WORDS_SKIPPED && !may_be_address(words[i]); i++)
		scratch->stack.cursor++;
	barrier();
	return scratch->stack.cursor++;
}

static long digest_word(__u64 round, struct scratch **context)
{
	struct scratch *scratch = *context;
	struct raw_stack *raw = &scratch->stack.stored.event.raw;
	__u64 index = skip_some_words(scratch);
	__u64 word = scratch->stack.words[index & WORD_MASK], above = word - raw->sp;

	if (index >= scratch->stack.bytes / 8)
		return LOOP_DONE;
	if (!may_be_address(word))
		return LOOP_ON;
	if (above < scratch->stack.bytes ? above <= 8 * index || word % 8 : !is_code(scratch, word))
		return LOOP_ON;

	__u64 count = raw->word_count;

	if (count >= STACK_WORDS)
		return LOOP_DONE;
	raw->positions[count] = index;
	raw->words[count] = word;
	raw->word_count = count + 1;
	scratch->stack.hash = mix(scratch->stack.hash, word ^ index << 48);
	return LOOP_ON;
}

struct identifying {
	struct scratch *scratch;
	__u64 pid;
};

static long identify_module(__u64 index, struct identifying *context)
{
	struct scratch *scratch = context->scratch;

	if (index >= STACK_MODULES)
		return LOOP_DONE;

	struct stack_module *module = &scratch->stack.stored.event.raw.modules[index];

	scratch->stack.in_python |= is_named_like_python(module->file);
	if (module->file != VDSO_FILE)
		module->file = file_id(module->file, context->pid);
	scratch->stack.hash = mix(scratch->stack.hash, module->file ^ module->start);
	return LOOP_ON;
}

/* Inlined, as older kernels allow only eight frames, and 6.1 stores only from a map's own value. */
static __always_inline __u64 digest(struct scratch *scratch, __u32 pid)
{
	struct stored_stack *stored = &scratch->stack.stored;
	struct raw_stack *raw = &stored->event.raw;
	struct identifying identifying = { scratch, pid };

	raw->word_count = raw->module_count = 0;
	for (int i = 0; i < STACK_MODULES; i++)
		raw->modules[i].start = 0;
	for (int i = 0; i < REGIONS_SEEN; i++)
		scratch->stack.seen[i].size = 0;
	scratch->stack.next_seen = scratch->stack.cursor = scratch->stack.in_python = 0;
	scratch->stack.hash = mix(mix(mix(raw->ip, raw->sp), raw->bp), raw->bx);
	is_code(scratch, raw->ip);
	bpf_loop(scratch->stack.bytes / 8, digest_word, &identifying, 0);
	bpf_loop(raw->module_count, identify_module, &identifying, 0);

	__u64 id = scratch->stack.hash << 3 | scratch->stack.in_python * STACK_IN_PYTHON | 1;

	stack_store(&stacks, stored, id, 0);
	return id;
}

__weak __u64 stack_digest(__u32 scratch_index, __u32 pid)
{
	struct scratch *scratch = scratch_at(scratch_index);

	return scratch ? digest(scratch, pid) : 0;
}

struct comparison {
	const struct raw_stack *raw;
	const __u64 *words;
	__u64 differs;
};

/* Several words a round: where returns are hardened, a call costs more than a comparison. */
static long compare_words(__u64 round, struct comparison *comparison)
{
	const struct raw_stack *raw = comparison->raw;
	const __u64 *words = comparison->words;
	__u64 first = round * WORDS_AT_ONCE;

	if (round >= STACK_WORDS / WORDS_AT_ONCE)
		return LOOP_DONE;

	const __u16 *positions = &raw->positions[first];
	const __u64 *kept = &raw->words[first];

#pragma unroll
	for (int i = 0; i < WORDS_AT_ONCE; i++) {
		if (words[positions[i] & WORD_MASK] != kept[i]) {
			/* What follows the last word is left over from other stacks. */
			comparison->differs |= (first + i - raw->word_count) >> 63;
			return LOOP_DONE;
		}
	}
	return LOOP_ON;
}

__weak int stack_matches(struct scratch *scratch, __u64 stack)
{
	struct stored_stack *stored = bpf_map_lookup_elem(&stacks, &stack);

	if (!stored || !scratch)
		return false;

	const struct raw_stack *raw = &stored->event.raw;
	struct comparison comparison = { raw, scratch->stack.words, opaque_zero() };
	__u64 last = raw->word_count - 1;

	if (last >= STACK_WORDS ||
	    bpf_probe_read_user(scratch->stack.words, 8 * ((raw->positions[last] & WORD_MASK) + 1),
				(void *)raw->sp))
		return false;
	bpf_loop(last / WORDS_AT_ONCE + 1, compare_words, &comparison, 0);
	return !comparison.differs;
}

/* A page of a large frame that was never touched cannot be read; what lies above it can. */
static long copy_page(__u64 index, struct scratch **context)
{
	struct scratch *scratch = *context;
	__u64 sp = scratch->stack.stored.event.raw.sp, lead = sp % SMALLEST_PAGE;
	__u64 from = index ? index * SMALLEST_PAGE - lead : 0,
	      size = SMALLEST_PAGE - (index ? 0 : lead);

	barrier_var(from);
	if (from >= scratch->stack.bytes || from >= STACK_BYTES)
		return LOOP_DONE;
	bpf_probe_read_user((char *)scratch->stack.words + from, size, (void *)(sp + from));
	return LOOP_ON;
}

static __always_inline __u64 stack_read(struct scratch *scratch, __u32 pid)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!stack_measure(scratch, address_of(task->mm), address_of(user_registers(task))))
		return 0;

	struct scratch *context = scratch;

	bpf_loop(STACK_BYTES / SMALLEST_PAGE + 1, copy_page, &context, 0);
	return digest(scratch, pid);
}

__weak __u64 native_stack_capture(struct thread *thread)
{
	if (!thread || thread->flags & THREAD_KERNEL_MADE)
		return 0;

	struct proc *proc = proc_at(thread->proc);

	if (!proc)
		return 0;

	const struct pt_regs *regs = user_registers(bpf_get_current_task_btf());
	struct frame_registers frame = frame_registers(regs);
	__u64 sp = frame.sp, stack = 0;
	__u64 key = mix(mix(mix(unwinding_start(regs) ^ (__u64)proc->image << 32, sp),
			    if_on_stack(frame.bp, sp, STACK_BYTES)),
			if_on_stack(frame.bx, sp, STACK_BYTES));
	__u32 index = key % CACHE_SETS;
	struct cache_set *set = bpf_map_lookup_elem(&stack_cache, &index);
	struct scratch *scratch = set ? scratch_take_quickly() : nullptr;

	if (!scratch)
		return 0;
	for (int way = 0; way < CACHE_WAYS; way++) {
		stack = set->stacks[way];
		if (set->keys[way] == key && stack_matches(scratch, stack)) {
			scratch_give_back(scratch);
			return stack;
		}
	}
	stack = stack_read(scratch, proc->pid);
	scratch_give_back(scratch);

	__u32 way = set->next++ % CACHE_WAYS;

	set->keys[way] = 0;
	stack_assign(&set->stacks[way], stack);
	set->keys[way] = key;
	return stack;
}

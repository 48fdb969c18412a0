#include "symbols/unwind.h"

#include "base/arch.h"
#include "symbols/cfi.h"

struct walk {
	const struct raw_stack *stack;
	module_image_fn *find_image;
	void *context;
	struct registers registers;
	bool exact; /* ip is the next instruction to run, not a return address */
};

struct code {
	uint32_t module;
	uint64_t offset;
	struct image *image;
};

static struct code code_at(const struct walk *walk, uint64_t address)
{
	for (uint32_t i = 0; i < walk->stack->module_count; i++) {
		const struct stack_module *module = &walk->stack->modules[i];
		uint64_t inside = address - module->start;

		if (inside < module->length)
			return (struct code){ i, inside + module->page_offset * STACK_PAGE_BYTES,
					      walk->find_image(walk->context, i) };
	}
	return (struct code){ .module = NO_MODULE };
}

/* Whether the instruction before `code` may be of that kind. */
static bool follows(struct code code, bool (*is_kind)(const uint8_t *code, size_t length))
{
	uint8_t before[CALL_LENGTH_MAX];

	for (size_t length = 1; code.image && length <= CALL_LENGTH_MAX; length++) {
		uint8_t *start = &before[CALL_LENGTH_MAX - length];

		*start = bytes_u8(image_bytes(code.image), code.offset - length);
		if (is_kind(start, length))
			return true;
	}
	return false;
}

static bool follows_call(struct code code)
{
	return follows(code, is_direct_call) || follows(code, is_indirect_call);
}

static bool may_hold_return_address(const struct walk *walk, uint64_t from, uint64_t to)
{
	const struct raw_stack *stack = walk->stack;

	for (uint32_t i = 0; i < stack->word_count; i++) {
		uint64_t address = stack->sp + 8ULL * stack->positions[i];

		if (address < from || address >= to)
			continue;

		struct code code = code_at(walk, stack->words[i]);

		if (code.module != NO_MODULE && (!code.image || follows_call(code)))
			return true;
	}
	return false;
}

/*
 * Crosses code that has no file (a JIT's) by frame pointers. Such code need not keep them, and
 * then bp leads past frames or to an old one. So the chain must end at the first word that could
 * be a return address into a file, and that must follow a call through a pointer.
 */
static bool cross_anonymous_code(struct walk *walk)
{
	const struct raw_stack *stack = walk->stack;
	struct registers next = walk->registers;
	struct code code;

	/* With a full list, this may well be a file that did not fit. */
	if (stack->module_count == STACK_MODULES)
		return false;
	do {
		if (next.bp < next.sp)
			return false;
		next = (struct registers){ .ip = stack_word(stack, next.bp + 8),
					   .sp = next.bp + 16,
					   .bp = stack_word(stack, next.bp) };
		if (next.ip - stack->sp < STACK_BYTES || !next.ip)
			return false;
		code = code_at(walk, next.ip);
	} while (code.module == NO_MODULE);
	if (!follows(code, is_indirect_call) ||
	    may_hold_return_address(walk, walk->registers.sp, next.sp - 8))
		return false;
	walk->registers = next;
	return true;
}

/*
 * glibc ends the rules of clone() just before its syscall, because the child wakes on another
 * stack. The parent's is unchanged, and shows it by returning to just after a call.
 */
static bool leave_clone(struct walk *walk, struct code code)
{
	uint64_t start = code.offset - SYSCALL_LENGTH;

	if (bytes_number(image_bytes(code.image), start, SYSCALL_LENGTH) != SYSCALL_OPCODE)
		return false;

	Dwarf_Frame *rules = image_site(code.image, start - 1)->rules;

	return rules && cfi_step(rules, walk->stack, &walk->registers) &&
	       follows_call(code_at(walk, walk->registers.ip));
}

static bool leave_go_function(struct walk *walk, const struct site *site)
{
	uint64_t slot = walk->registers.sp + site->go_frame_size;

	walk->registers = (struct registers){ .ip = stack_word(walk->stack, slot), .sp = slot + 8 };
	return walk->registers.ip;
}

static bool step(struct walk *walk, struct code code, const struct site *site)
{
	if (code.module == NO_MODULE)
		return cross_anonymous_code(walk);
	if (!site)
		return false;
	if (site->go_frame_size >= 0)
		return leave_go_function(walk, site);
	if (site->rules)
		return cfi_step(site->rules, walk->stack, &walk->registers);
	return walk->exact && leave_clone(walk, code);
}

size_t unwind(const struct raw_stack *stack, module_image_fn *find_image, void *context,
	      struct unwound_frame frames[MAX_FRAMES])
{
	struct walk walk = { .stack = stack,
			     .find_image = find_image,
			     .context = context,
			     .registers = { stack->ip, stack->sp, stack->bp, stack->bx },
			     .exact = true };
	size_t count = 0;

	/* A word that points up the stack was kept too, but it is no address of code. */
	while (count < MAX_FRAMES && walk.registers.ip &&
	       walk.registers.ip - stack->sp >= STACK_BYTES) {
		/* A return address may be past the end of the function, and of the line, that
		 * called. */
		uint64_t back = !walk.exact;
		struct code code = code_at(&walk, walk.registers.ip - back);
		const struct site *site =
			code.image ? image_site(code.image, code.offset) : nullptr;

		frames[count++] = (struct unwound_frame){ code.module, code.offset + back, site,
							  walk.registers.sp };
		if (!step(&walk, code, site))
			break;
		walk.exact = site && site->interrupts;
	}
	return count;
}

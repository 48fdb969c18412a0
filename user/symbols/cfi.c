/*
 * libdw finds and decodes the rules, and they are applied here. Its own unwinder would need a Dwfl
 * for each address space, and falls back on frame pointers wherever the rules give out.
 */
#include "symbols/cfi.h"

#include <dwarf.h>

#include "base/arch.h"

#define MAX_OPERANDS 8

struct machine {
	const struct raw_stack *stack;
	const struct registers *registers;
	uint64_t cfa;
	uint64_t operands[MAX_OPERANDS];
	size_t depth;
};

uint64_t stack_word(const struct raw_stack *stack, uint64_t address)
{
	for (uint32_t i = 0; i < stack->word_count; i++)
		if (stack->sp + 8ULL * stack->positions[i] == address)
			return stack->words[i];
	return 0;
}

static uint64_t register_value(const struct registers *registers, uint64_t number)
{
	switch (number) {
	case DWARF_BX:
		return registers->bx;
	case DWARF_BP:
		return registers->bp;
	case DWARF_SP:
		return registers->sp;
	case DWARF_IP:
		return registers->ip;
	default:
		return 0;
	}
}

static bool push(struct machine *machine, uint64_t value)
{
	if (machine->depth == MAX_OPERANDS)
		return false;
	machine->operands[machine->depth++] = value;
	return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	uint64_t value = register_value(machine->registers, number);

	return value && push(machine, value + offset);
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left <<= right & 63;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

/* What compilers and linkers use for plain frames, realigned ones, signal frames and the PLT. */
static bool execute(struct machine *machine, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return push(machine, op->atom - DW_OP_lit0);
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return push_register(machine, op->atom - DW_OP_breg0, op->number);
	if (op->atom == DW_OP_bregx)
		return push_register(machine, op->number, op->number2);
	if (op->atom == DW_OP_call_frame_cfa)
		return push(machine, machine->cfa);
	if (!machine->depth)
		return false;

	uint64_t *top = &machine->operands[machine->depth - 1];

	if (op->atom == DW_OP_plus_uconst)
		return combine(DW_OP_plus, top, op->number);
	if (op->atom == DW_OP_deref) {
		*top = stack_word(machine->stack, *top);
		return *top;
	}
	return --machine->depth && combine(op->atom, top - 1, *top);
}

static uint64_t evaluate(struct machine *machine, const Dwarf_Op *ops, size_t count)
{
	machine->depth = 0;
	for (size_t i = 0; i < count; i++)
		if (!execute(machine, &ops[i]))
			return 0;
	return machine->depth ? machine->operands[machine->depth - 1] : 0;
}

/* The caller's value of a register. `untouched` is that value if this frame has not saved it. */
static uint64_t restore(struct machine *machine, Dwarf_Frame *rules, int number, uint64_t untouched)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(rules, number, room, &ops, &count))
		return 0;
	if (!count)
		return untouched;
	if (ops[count - 1].atom == DW_OP_stack_value)
		return evaluate(machine, ops, count - 1);

	uint64_t address = evaluate(machine, ops, count);

	/* In an epilogue the rules still name the slot of a register that has been popped. */
	if (address && address < machine->registers->sp)
		return untouched;
	return stack_word(machine->stack, address);
}

bool cfi_step(Dwarf_Frame *rules, const struct raw_stack *stack, struct registers *registers)
{
	struct machine machine = { .stack = stack, .registers = registers };
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_info(rules, nullptr, nullptr, nullptr) != DWARF_IP ||
	    dwarf_frame_cfa(rules, &ops, &count))
		return false;
	machine.cfa = evaluate(&machine, ops, count);
	if (machine.cfa <= registers->sp)
		return false;

	struct registers caller = {
		.ip = restore(&machine, rules, DWARF_IP, 0),
		.sp = restore(&machine, rules, DWARF_SP, machine.cfa),
		.bp = restore(&machine, rules, DWARF_BP, registers->bp),
		.bx = restore(&machine, rules, DWARF_BX, registers->bx),
	};

	*registers = caller;
	return caller.ip;
}

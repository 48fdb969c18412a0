/*
 * The verifier's time goes by the instruction, dead or not, and every program carries its own copy
 * of the functions that it calls. So what an account does not need is cut out before the load.
 */
#include "kernel/code.h"

#include <bpf/bpf.h>
#include <stdint.h>

#define NO_TARGET (-1)

const struct bpf_insn code_nothing[2] = {
	{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
	{ .code = BPF_JMP | BPF_EXIT },
};

static bool is_feature_test(const struct bpf_insn *at)
{
	return at->code == (BPF_JMP | BPF_JEQ | BPF_K) && at->dst_reg == BPF_REG_10;
}

static bool is_goto(const struct bpf_insn *at)
{
	return at->code == (BPF_JMP | BPF_JA);
}

static bool is_jump(const struct bpf_insn *at)
{
	return (BPF_CLASS(at->code) == BPF_JMP || BPF_CLASS(at->code) == BPF_JMP32) &&
	       BPF_OP(at->code) != BPF_CALL && BPF_OP(at->code) != BPF_EXIT;
}

static bool names_function(const struct bpf_insn *at)
{
	return (at->code == (BPF_JMP | BPF_CALL) && at->src_reg == BPF_PSEUDO_CALL) ||
	       (at->code == (BPF_LD | BPF_IMM | BPF_DW) && at->src_reg == BPF_PSEUDO_FUNC);
}

static int target_of(const struct bpf_insn *at, int index)
{
	if (is_jump(at))
		return index + 1 + at->off;
	return names_function(at) ? index + 1 + at->imm : NO_TARGET;
}

/* A test becomes a jump: past the feature's code, or to the next instruction. */
static struct bpf_insn decided(struct bpf_insn instruction, unsigned features)
{
	if (!is_feature_test(&instruction))
		return instruction;
	return (struct bpf_insn){ .code = BPF_JMP | BPF_JA,
				  .off = (int16_t)(instruction.imm & features ? 0
									      : instruction.off) };
}

static bool *find_reachable(const struct code *code, unsigned features)
{
	size_t count = code->instructions.count, waiting = 1;
	auto_free int *starts = must(calloc(count + 1, sizeof(*starts)));
	bool *reached = must(calloc(count, sizeof(*reached)));

	while (waiting) {
		for (int i = starts[--waiting]; !reached[i]; i++) {
			struct bpf_insn instruction =
				decided(code->instructions.items[i], features);

			reached[i] = true;
			if (target_of(&instruction, i) != NO_TARGET)
				starts[waiting++] = target_of(&instruction, i);
			if (is_goto(&instruction) || instruction.code == (BPF_JMP | BPF_EXIT))
				break;
		}
	}
	return reached;
}

unsigned code_features_tested(const struct code *code, unsigned features)
{
	auto_free bool *reached = find_reachable(code, features);
	unsigned tested = 0;

	for (size_t i = 0; i < code->instructions.count; i++)
		if (reached[i] && is_feature_test(&code->instructions.items[i]))
			tested |= code->instructions.items[i].imm;
	return tested;
}

/*
 * For each instruction, how many stay from it on. A jump that skips nothing goes too: the kernel
 * would move the whole program to remove each.
 */
static int *count_staying(const struct code *code, unsigned features, const bool *reached)
{
	int count = (int)code->instructions.count;
	int *staying = must(calloc(count + 1, sizeof(*staying)));

	for (int i = count - 1; i >= 0; i--) {
		struct bpf_insn instruction = decided(code->instructions.items[i], features);
		bool idle = is_goto(&instruction) && instruction.off >= 0 &&
			    staying[i + 1 + instruction.off] == staying[i + 1];

		staying[i] = staying[i + 1] + (reached[i] && !idle);
	}
	return staying;
}

static void add_handover(struct code *code, const struct handover *to)
{
	const struct bpf_insn handover[] = {
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_6, BPF_REG_1, 0, 0 },
		{ BPF_LD | BPF_IMM | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, 0, to->array },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, 0, 0, to->index },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_tail_call },
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_6, 0, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(handover); i++)
		*vec_push(&code->instructions) = handover[i];
}

/* Moves the records of `from` with their instructions, and keeps one for each place. */
#define move_records(to, from, reached, staying, total)                                      \
	vec_foreach(record, from) {                                                          \
		uint32_t old = record->insn_off, place = old ? (total) - (staying)[old] : 0; \
                                                                                             \
		if ((reached)[old] &&                                                        \
		    (!(to)->count || (to)->items[(to)->count - 1].insn_off != place)) {      \
			*vec_push(to) = *record;                                             \
			(to)->items[(to)->count - 1].insn_off = place;                       \
		}                                                                            \
	}

struct code code_specialise(const struct code *code, unsigned features,
			    const struct handover *handover)
{
	auto_free bool *reached = find_reachable(code, features);
	auto_free int *staying = count_staying(code, features, reached);
	struct code result = { 0 };

	if (handover)
		add_handover(&result, handover);
	for (int i = 0; i < (int)code->instructions.count; i++) {
		struct bpf_insn instruction = decided(code->instructions.items[i], features);
		int target = target_of(&instruction, i);

		if (staying[i] == staying[i + 1])
			continue;
		if (is_jump(&instruction))
			instruction.off = (int16_t)(staying[i + 1] - staying[target]);
		else if (target != NO_TARGET)
			instruction.imm = staying[i + 1] - staying[target];
		*vec_push(&result.instructions) = instruction;
	}
	move_records(&result.functions, &code->functions, reached, staying,
		     result.instructions.count);
	move_records(&result.lines, &code->lines, reached, staying, result.instructions.count);
	return result;
}

struct code code_forward(const struct handover *handover)
{
	struct code result = { 0 };

	add_handover(&result, handover);
	for (size_t i = 0; i < ARRAY_SIZE(code_nothing); i++)
		*vec_push(&result.instructions) = code_nothing[i];
	return result;
}

void code_free(struct code *code)
{
	vec_free(&code->instructions);
	vec_free(&code->functions);
	vec_free(&code->lines);
}

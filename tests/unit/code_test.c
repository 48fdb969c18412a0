/* Cutting features out of a program must not change what it computes. */
#include "kernel/code.h"
#include "testing.h"

#define FUNCTIONS 6
#define LENGTH 24
#define FEATURES 8

/* Each xor leaves its mark in the result, in order. */
/* NOLINTNEXTLINE(misc-no-recursion): functions call only later ones. */
static uint64_t interpret(const struct code *code, size_t at, unsigned features, uint64_t trace)
{
	for (;; at++) {
		assert_in_range(at, 0, code->instructions.count - 1);

		struct bpf_insn now = code->instructions.items[at];

		if (now.code == (BPF_JMP | BPF_EXIT))
			return trace;
		if (now.code == (BPF_ALU64 | BPF_XOR))
			trace = trace * 31 + now.imm;
		else if (now.code == (BPF_JMP | BPF_CALL))
			trace = interpret(code, at + 1 + now.imm, features, trace);
		else if (now.code == (BPF_JMP | BPF_JA) ||
			 (now.dst_reg == BPF_REG_10 ? !(features & now.imm) : trace >> 3 & 1))
			at += now.off;
	}
}

static struct bpf_insn random_instruction(int function, int place)
{
	int16_t ahead = (int16_t)(random() % (LENGTH - 1 - place) / 2);
	int callee = function + 1 + (int)(random() % FUNCTIONS);

	switch (random() % 8) {
	case 0:
		return (struct bpf_insn){ BPF_JMP | BPF_JA, .off = ahead };
	case 1:
		return (struct bpf_insn){ BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_1, .off = ahead };
	case 2:
		return (struct bpf_insn){ BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_10, .off = ahead,
					  .imm = 1 + (int)(random() % (FEATURES - 1)) };
	case 3:
		if (callee >= FUNCTIONS)
			break;
		return (struct bpf_insn){ BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL,
					  .imm = (callee - function) * LENGTH - place - 1 };
	default:
		break;
	}
	return (struct bpf_insn){ BPF_ALU64 | BPF_XOR, .imm = (int)random() };
}

static struct code random_code(void)
{
	struct code code = { 0 };

	for (int function = 0; function < FUNCTIONS; function++) {
		*vec_push(&code.functions) = (struct bpf_func_info){ function * LENGTH, function };
		for (int place = 0; place < LENGTH - 1; place++)
			*vec_push(&code.instructions) = random_instruction(function, place);
		*vec_push(&code.instructions) = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
	}
	return code;
}

static void compare(const struct code *whole, const struct code *cut, unsigned features)
{
	vec_foreach(instruction, &cut->instructions)
		assert_int_not_equal(instruction->dst_reg, BPF_REG_10);
	vec_foreach(function, &cut->functions)
		for (uint64_t input = 0; input < 16; input += 8)
			assert_int_equal(interpret(cut, function->insn_off, ~features, input),
					 interpret(whole, (size_t)function->type_id * LENGTH,
						   features, input));
}

TEST(every_function_that_stays_computes_the_same)
{
	size_t functions = 0, programs = 2000;

	for (size_t round = 0; round < programs; round++) {
		unsigned features = round % FEATURES;
		struct code whole = random_code(), cut = code_specialise(&whole, features, NULL);

		compare(&whole, &cut, features);
		functions += cut.functions.count;
		code_free(&whole);
		code_free(&cut);
	}
	assert_in_range(functions, 3 * programs / 2, (FUNCTIONS - 1) * programs);
}

TEST(a_feature_goes_with_the_function_and_the_tests_behind_it)
{
	struct bpf_insn instructions[] = {
		{ BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_10, 0, 1, 1 },
		{ BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 1 },
		{ .code = BPF_JMP | BPF_EXIT },
		{ BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_10, 0, 0, 2 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	struct bpf_func_info functions[] = { { 0, 1 }, { 3, 2 } };
	struct code whole = { .instructions = { instructions, ARRAY_SIZE(instructions), 0 },
			      .functions = { functions, ARRAY_SIZE(functions), 0 } };
	struct code cut = code_specialise(&whole, 0, NULL);

	assert_int_equal(cut.instructions.count, 1);
	assert_int_equal(cut.functions.count, 1);
	assert_int_equal(code_features_tested(&whole, 0), 1);
	assert_int_equal(code_features_tested(&whole, 1), 3);
	code_free(&cut);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_function_that_stays_computes_the_same),
		cmocka_unit_test(a_feature_goes_with_the_function_and_the_tests_behind_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

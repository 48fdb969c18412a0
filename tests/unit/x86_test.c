/* The assembler says where each instruction ends. None of this code is run. */
#include "base/x86.h"

#include "testing.h"

/* clang-format off */
__asm__(".macro one instruction:vararg\n"
	"\\instruction\n"
	"1: .pushsection .data\n .quad 1b\n .popsection\n"
	".endm\n"
	".pushsection .data\n .balign 8\n ends:\n .popsection\n"
	".pushsection .text\n"
	"straight:\n"
	"one endbr64\n"
	"one mov %eax, -0x14000(%rsp)\n"
	"one movabs $0x1122334455667788, %r10\n"
	"one movabs 0x1122334455667788, %eax\n"
	"one movw $0x1234, 0x10(%r12,%r8,8)\n"
	"one mov 0x100(,%rax,8), %rcx\n"
	"one lea 0x100(%rip), %rcx\n"
	"one mov (%r13), %al\n"
	"one testb $1, 0x340(%r15)\n"
	"one testl $1, (%rax)\n"
	"one negl (%rax)\n"
	"one imul $1000, %eax, %ecx\n"
	"one lock cmpxchg %rcx, 8(%rsi)\n"
	"one rep stosq\n"
	"one nopw %cs:0x100(%rax,%rax,1)\n"
	"one bswap %r9\n"
	"one shld $3, %rax, %rcx\n"
	"one pshufd $1, %xmm0, %xmm9\n"
	"one crc32q %rax, %rcx\n"
	"one pinsrq $1, %rax, %xmm0\n"
	"one vzeroupper\n"
	"one vpaddd 0x20(%r8), %ymm1, %ymm2\n"
	"one vextracti128 $1, %ymm0, %xmm1\n"
	"one vmovdqu64 0x40(%rax), %zmm17\n"
	"one kmovw %k1, %eax\n"
	"one call *%r10\n"
	"one call straight\n"
	"one ret\n"
	".pushsection .data\n .quad 0\n .popsection\n"
	"framed: push %rbp\n mov %rsp, %rbp\n push %rbx\n and $-32, %rsp\n sub $0x200, %rsp\n"
	"1: dec %eax\n jz 2f\n jmp 1b\n ud2\n"
	"2: lea -8(%rbp), %rsp\n pop %rbx\n pop %rbp\n ret\n"
	"epilogue: leave\n ret\n"
	"lost: mov %rbx, %rsp\n ret\n"
	"endless: .fill 5000, 1, 0x90\n ret\n"
	".popsection\n");
/* clang-format on */

extern const uint64_t ends[];
extern const char straight[], framed[], epilogue[], lost[], endless[];

static uint64_t own_memory(void *context __attribute__((unused)), uint64_t address, size_t size)
{
	uint64_t number = 0;

	memcpy(&number, (const void *)address, size);
	return number;
}

static bool follow(const char *code, uint64_t sp, uint64_t bp, x86_visit_fn *visit, void *context)
{
	struct x86_state start = { .ip = (uint64_t)code, .sp = sp, .bp = bp };

	return x86_follow((struct x86_memory){ nullptr, own_memory }, start, visit, context);
}

static bool check_end(void *context, const struct x86_state *seen)
{
	size_t *count = context;

	assert_that(seen->ip == ends[*count], "instruction %zu has the wrong length\n", *count);
	++*count;
	return true;
}

static bool keep_return(void *context, const struct x86_state *seen)
{
	if (seen->flow == X86_RETURN)
		*(struct x86_state *)context = *seen;
	return true;
}

TEST(lengths_agree_with_the_assembler)
{
	size_t count = 0;

	assert_true(follow(straight, 0, 0, check_end, &count));
	assert_int_equal(ends[count], 0);
}

TEST(a_function_returns_with_the_registers_it_was_given)
{
	struct x86_state end = {};

	assert_true(follow(framed, 0x10008, 77, keep_return, &end));
	assert_int_equal(end.sp, 0x10008);
	assert_int_equal(end.bp, 77);
}

TEST(a_saved_frame_pointer_is_read_from_the_stack)
{
	const uint64_t stack[] = { 1, 2, 77, 4 };
	struct x86_state end = {};

	assert_true(follow(epilogue, (uint64_t)stack, (uint64_t)&stack[2], keep_return, &end));
	assert_int_equal(end.sp, &stack[3]);
	assert_int_equal(end.bp, 77);
}

TEST(an_unknown_stack_pointer_or_a_long_path_gives_no_answer)
{
	struct x86_state end = {};

	assert_true(follow(lost, 8, 8, keep_return, &end));
	assert_false(follow(endless, 8, 8, keep_return, &end));
	assert_int_equal(end.ip, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lengths_agree_with_the_assembler),
		cmocka_unit_test(a_function_returns_with_the_registers_it_was_given),
		cmocka_unit_test(a_saved_frame_pointer_is_read_from_the_stack),
		cmocka_unit_test(an_unknown_stack_pointer_or_a_long_path_gives_no_answer),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

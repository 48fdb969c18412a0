#include "symbols/stack.h"

struct stack *stack_new(uint64_t id)
{
	struct stack *stack = must(calloc(1, sizeof(*stack)));

	stack->id = id;
	return stack_hold(stack);
}

struct stack *stack_hold(struct stack *stack)
{
	if (stack)
		stack->references++;
	return stack;
}

void stack_put(struct stack *stack)
{
	if (!stack || --stack->references)
		return;
	vec_foreach(frame, &stack->frames) {
		free(frame->function);
		free(frame->file);
		free(frame->module);
	}
	vec_free(&stack->frames);
	free(stack);
}

#include "runtimes/hotspot_code.h"

#include <string.h>
#include <sys/param.h>

#define HAS_LINE_TABLE 1
#define HEAPS_MAX 8
#define FREE_SEGMENT 0xff

static uint64_t find_block(struct hotspot *vm, uint64_t heap, uint64_t pc)
{
	uint64_t low = hotspot_word(vm, heap + vm->at.heap_memory + vm->at.space_low);
	uint64_t map = hotspot_word(vm, heap + vm->at.heap_segments + vm->at.space_low);
	unsigned int shift = hotspot_int(vm, heap + vm->at.heap_shift) & 63;
	uint64_t segment = (pc - low) >> shift, back;

	if (pc < low || pc >= hotspot_word(vm, heap + vm->at.heap_memory + vm->at.space_high))
		return 0;
	for (; (back = hotspot_number(vm, map + segment, 1)); segment -= back)
		if (back == FREE_SEGMENT || back > segment)
			return 0;

	uint64_t block = low + (segment << shift);

	return hotspot_number(vm, block + vm->at.block_used, 1) ? block : 0;
}

/* Releases with a separate block of immutable data keep offsets where older ones kept addresses. */
static uint64_t address_in(struct hotspot *vm, uint64_t base, uint64_t field)
{
	return vm->at.immutable_data ? base + hotspot_int(vm, field) : hotspot_word(vm, field);
}

static void describe_method(struct hotspot *vm, struct blob *blob)
{
	uint64_t start = blob->start;
	uint64_t data =
		vm->at.immutable_data ? hotspot_word(vm, start + vm->at.immutable_data) : start;

	blob->method = hotspot_word(vm, start + vm->at.nmethod_method);
	blob->scopes = address_in(vm, data, start + vm->at.scopes);
	blob->pcs = data + hotspot_int(vm, start + vm->at.pcs_offset);
	blob->pcs_end = vm->at.immutable_data ? blob->scopes
					      : start + hotspot_int(vm, start + vm->at.pcs_end);
	blob->deopt = address_in(vm, start, start + vm->at.deopt);
	blob->deopt_mh = address_in(vm, start, start + vm->at.deopt_mh);
	if (vm->at.mutable_data) /* from Java 25 */
		blob->metadata = hotspot_word(vm, start + vm->at.mutable_data) +
				 hotspot_int(vm, start + vm->at.relocation_size);
	else if (vm->at.immutable_data) /* from Java 23 */
		blob->metadata = blob->end + hotspot_number(vm, start + vm->at.metadata_offset, 2);
	else
		blob->metadata = start + hotspot_int(vm, start + vm->at.metadata_offset);
}

struct blob hotspot_blob(struct hotspot *vm, uint64_t pc)
{
	uint64_t heaps = hotspot_word(vm, vm->at.heaps), block = 0;
	uint64_t list = hotspot_word(vm, heaps + vm->at.growable_data);
	int count = hotspot_int(vm, heaps + vm->at.growable_length);

	for (int i = 0; i < MIN(count, HEAPS_MAX) && !block; i++)
		block = find_block(vm, hotspot_word(vm, list + i * 8UL), pc);
	if (!block)
		return (struct blob){};

	uint64_t start = block + vm->at.block_size;
	auto_free char *name = hotspot_text(vm, hotspot_word(vm, start + vm->at.blob_name));
	int words = hotspot_int(vm, start + vm->at.frame_size);
	struct blob blob = { .start = start,
			     .code = address_in(vm, start, start + vm->at.code),
			     .end = start + hotspot_int(vm, start + vm->at.data_offset),
			     .frame_bytes = MAX(words, 0) * 8UL };

	if (name && (!strcmp(name, "nmethod") || !strcmp(name, "native nmethod")))
		describe_method(vm, &blob);
	else
		blob.is_slow_path = blob.frame_bytes;
	return blob;
}

bool hotspot_in_interpreter(struct hotspot *vm, uint64_t pc)
{
	uint64_t queue = hotspot_word(vm, vm->at.interpreter);

	return pc - hotspot_word(vm, queue + vm->at.queue_buffer) <
	       hotspot_number(vm, queue + vm->at.queue_limit, 4);
}

uint32_t hotspot_scope(struct hotspot *vm, const struct blob *blob, uint64_t pc)
{
	uint64_t low = 0, high = (uint32_t)(blob->pcs_end - blob->pcs) / (vm->at.pc_size ?: 1);

	while (low < high) {
		uint64_t middle = (low + high) / 2, entry = blob->pcs + middle * vm->at.pc_size;
		uint64_t found = blob->code + hotspot_int(vm, entry + vm->at.pc_offset);

		if (found == pc)
			return hotspot_int(vm, entry + vm->at.pc_scope);
		if (found < pc)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

struct scopes hotspot_read_scopes(struct hotspot *vm, const struct blob *blob, uint32_t offset)
{
	struct scopes scopes = {};

	while (offset && scopes.count < INLINED_MAX) {
		uint64_t at = blob->scopes + offset;

		offset = hotspot_packed(vm, &at);
		memmove(scopes.frames + 1, scopes.frames, scopes.count++ * sizeof(*scopes.frames));
		scopes.frames->method =
			hotspot_word(vm, blob->metadata + (hotspot_packed(vm, &at) - 1UL) * 8);
		/* It is stored plus one, and -1 is the entry of a synchronized method. */
		scopes.frames->bci = (int32_t)((hotspot_packed(vm, &at) ?: 1) - 1);
	}
	if (offset || scopes.frames->method != blob->method)
		scopes.count = 0;
	return scopes;
}

uint64_t hotspot_bytecodes(struct hotspot *vm, uint64_t method, uint64_t *size)
{
	uint64_t constant = hotspot_word(vm, method + vm->at.method_const);

	*size = hotspot_number(vm, constant + vm->at.const_code_size, 2);
	return constant + vm->at.const_size;
}

static int32_t packed_signed(struct hotspot *vm, uint64_t *at)
{
	uint32_t value = hotspot_packed(vm, at);

	return (int32_t)(value >> 1 ^ -(value & 1));
}

uint32_t hotspot_line_of(struct hotspot *vm, const struct java_frame *frame)
{
	uint64_t size, code = hotspot_bytecodes(vm, frame->method, &size), at = code + size, step;
	uint32_t bci = 0, line = 0, best_bci = 0, best = 0, wanted = frame->bci;

	if (wanted >= size ||
	    !(hotspot_number(vm, code - vm->at.const_size + vm->at.const_flags, 1) &
	      HAS_LINE_TABLE))
		return 0;
	for (int i = 0; i <= UINT16_MAX && (step = hotspot_number(vm, at++, 1)); i++) {
		bci += step == 0xff ? (uint32_t)packed_signed(vm, &at) : step >> 3;
		line += step == 0xff ? (uint32_t)packed_signed(vm, &at) : step & 7;
		if (bci == wanted)
			return line;
		if (bci < wanted && bci >= best_bci) {
			best_bci = bci;
			best = line;
		}
	}
	return vm->reads_left ? best : 0;
}

uint64_t hotspot_pool_of(struct hotspot *vm, uint64_t method)
{
	uint64_t pool = hotspot_word(vm, hotspot_word(vm, method + vm->at.method_const) +
						 vm->at.const_pool);
	uint64_t class = hotspot_word(vm, pool + vm->at.pool_holder);
	/* A method that is running when its class is redefined keeps the old pool. */
	uint64_t current = hotspot_word(vm, class + vm->at.class_pool);

	return class && hotspot_word(vm, current + vm->at.pool_holder) == class ? pool : 0;
}

bool hotspot_name_frame(struct hotspot *vm, const struct java_frame *frame, struct frame *named)
{
	uint64_t constant = hotspot_word(vm, frame->method + vm->at.method_const);
	uint64_t pool = hotspot_pool_of(vm, frame->method);
	auto_free char *class = hotspot_class_name(vm, hotspot_word(vm, pool + vm->at.pool_holder));
	auto_free char *name =
		hotspot_constant(vm, pool, hotspot_number(vm, constant + vm->at.const_name, 2));

	/* The name of a hidden class, such as a lambda's, ends with its address. */
	if (!class || !name || strstr(class, "+0x"))
		return false;
	*named = (struct frame){
		.function = format_string("%s.%s", class, name),
		.file = hotspot_constant(vm, pool,
					 hotspot_number(vm, pool + vm->at.pool_source, 2)),
		.line = hotspot_line_of(vm, frame),
	};
	return true;
}

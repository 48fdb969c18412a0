#include "base/x86.h"

#include <string.h>

#include "base/memory.h"

#define STEPS_MAX 2048
#define PREFIXES_MAX 14
#define REX_W 8
#define REX_R 4
#define REX_B 1
#define SP 4
#define BP 5

/*
 * What follows each opcode: nothing (.), an immediate of a byte (b), of the operand's size (z) or
 * of up to 8 bytes (v), an address (a), or ModRM (m), then with a byte (B) or an operand's size
 * (Z).
 */
static const char one_byte[] = "mmmmbz??mmmmbz??mmmmbz??mmmmbz??mmmmbz??mmmmbz??mmmmbz??mmmmbz??"
			       "????????????????................???m????zZbB????bbbbbbbbbbbbbbbb"
			       "BZ?Bmmmmmmmmmmmm..........?.....aaaa....bz......bbbbbbbbvvvvvvvv"
			       "BB?.??BZ?.??.???mmmm????mmmmmmmmbbbb????zz?b????????..mm......mm";
static const char two_byte[] = "mm???.?????.?m??mmmmmmmmmmmmmmmm????????mmmmmmmm?.??????????????"
			       "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmBBBBmmm.mmmmmmmm"
			       "zzzzzzzzzzzzzzzzmmmmmmmmmmmmmmmm??.mBm?????mBmmmmmmmmmmmm?Bmmmmm"
			       "mmBmBBBm........mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm?";

static_assert(sizeof(one_byte) == 257 && sizeof(two_byte) == 257, "a letter for each opcode");

struct instruction {
	struct x86_memory memory;
	uint64_t end;
	unsigned int map, opcode, rex, mode, reg, base;
	bool narrow;
	int64_t displacement, immediate;
};

static uint8_t next_byte(struct instruction *it)
{
	return it->memory.number(it->memory.context, it->end++, 1);
}

static int64_t next_signed(struct instruction *it, size_t size)
{
	uint64_t value = it->memory.number(it->memory.context, it->end, size);

	it->end += size;
	return size == 1 ? (int8_t)value : size == 4 ? (int32_t)value : (int64_t)value;
}

static void decode_opcode(struct instruction *it)
{
	uint8_t byte = next_byte(it);

	for (int i = 0; i < PREFIXES_MAX && byte &&
			strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", byte);
	     i++, byte = next_byte(it))
		it->narrow |= byte == 0x66;
	if (byte >> 4 == 4) {
		it->rex = byte;
		byte = next_byte(it);
	}
	if (byte == 0x0f) {
		byte = next_byte(it);
		it->map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
		byte = it->map > 1 ? next_byte(it) : byte;
	} else if (byte == 0xc5 || byte == 0xc4 || byte == 0x62) { /* VEX and EVEX */
		uint8_t first = next_byte(it);

		it->map = byte == 0xc5 ? 1 : first & 7;
		it->end += byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2;
		byte = next_byte(it);
	}
	it->opcode = byte;
}

static void decode_modrm(struct instruction *it)
{
	uint8_t byte = next_byte(it);

	it->mode = byte >> 6;
	it->reg = byte >> 3 & 7;
	it->base = byte & 7;
	if (it->mode != 3 && it->base == SP)
		it->base = next_byte(it) & 7;
	if (it->mode == 1)
		it->displacement = next_signed(it, 1);
	else if (it->mode == 2 || (it->mode == 0 && it->base == BP))
		it->displacement = next_signed(it, 4);
}

static bool decode(struct instruction *it)
{
	decode_opcode(it);

	int form = it->map == 0	  ? one_byte[it->opcode]
		   : it->map == 1 ? two_byte[it->opcode]
		   : it->map == 3 ? 'B'
				  : 'm';

	if (strchr("mBZ", form))
		decode_modrm(it);
	if (!it->map && (it->opcode | 1) == 0xf7 && it->reg < 2) /* test */
		form = it->opcode & 1 ? 'z' : 'b';
	if (strchr("bB", form))
		it->immediate = next_signed(it, 1);
	else if (form == 'a' || (form == 'v' && it->rex & REX_W))
		it->immediate = next_signed(it, 8);
	else if (strchr("zZv", form))
		it->immediate = next_signed(it, it->narrow && !(it->rex & REX_W) ? 2 : 4);
	return form != '?' && it->map != 4;
}

static void pop_bp(const struct instruction *it, struct x86_state *state)
{
	state->bp = state->sp == state->pushed_at
			    ? state->pushed_bp
			    : it->memory.number(it->memory.context, state->sp, 8);
	state->sp += 8;
}

/* Of mov, lea and arithmetic on whole registers. False if sp gets a value that is not known. */
static bool apply_move(const struct instruction *it, struct x86_state *state)
{
	unsigned int reg = it->reg + (it->rex & REX_R ? 8 : 0);
	unsigned int base = it->base + (it->rex & REX_B ? 8 : 0);
	bool stores = it->opcode == 0x89, lea = it->opcode == 0x8d, direct = it->mode == 3;
	unsigned int to = stores ? base : reg, from = stores ? reg : base;

	if ((it->opcode == 0x81 || it->opcode == 0x83) && direct && base == SP) {
		if (it->reg == 4)
			state->sp &= it->immediate;
		else if (it->reg == 0 || it->reg == 5)
			state->sp += it->reg ? -it->immediate : it->immediate;
	} else if (stores ? direct : lea || it->opcode == 0x8b) {
		if (to == SP && ((!direct && !lea) || (from != SP && from != BP)))
			return false;
		if (to == SP)
			state->sp = (from == SP ? state->sp : state->bp) + it->displacement;
		else if (to == BP && from == SP && direct)
			state->bp = state->sp;
	}
	return true;
}

static enum x86_flow apply(const struct instruction *it, struct x86_state *state)
{
	unsigned int opcode = it->opcode;

	if (it->map ? it->map == 1 && opcode == 0x0b : opcode == 0xcc || opcode == 0xf4)
		return X86_TRAP;
	if (it->map)
		return it->map == 1 && opcode >> 4 == 8 ? X86_BRANCH : X86_NEXT;
	if (opcode >> 4 == 7 || opcode >> 2 == 0xe0 >> 2)
		return X86_BRANCH;
	if (opcode == 0xe8 || (opcode == 0xff && it->reg == 2))
		return X86_CALL;
	if (opcode == 0xe9 || opcode == 0xeb || (opcode == 0xff && it->reg == 4))
		return X86_JUMP;
	if (opcode == 0xc3)
		return X86_RETURN;
	if (opcode == 0xc9) { /* leave */
		state->sp = state->bp;
		pop_bp(it, state);
	} else if (opcode == 0x58 + BP && !(it->rex & REX_B)) {
		pop_bp(it, state);
	} else if (opcode == 0x50 + BP && !(it->rex & REX_B)) {
		state->pushed_at = state->sp -= 8;
		state->pushed_bp = state->bp;
	} else if (opcode >> 3 == 0x50 >> 3 || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
		   (opcode == 0xff && it->reg == 6)) {
		state->sp -= 8;
	} else if (opcode >> 3 == 0x58 >> 3 || opcode == 0x8f || opcode == 0x9d) {
		state->sp += 8;
	} else if (it->rex & REX_W && !apply_move(it, state)) {
		return X86_UNKNOWN;
	}
	return X86_NEXT;
}

static void step(struct x86_memory memory, struct x86_state *state)
{
	struct instruction it = { .memory = memory, .end = state->ip };

	state->flow = decode(&it) ? apply(&it, state) : X86_UNKNOWN;
	state->target = state->flow == X86_NEXT || it.opcode == 0xff ? 0 : it.end + it.immediate;
	state->ip = state->flow == X86_JUMP ? state->target : it.end;
}

struct search {
	struct x86_state queue[STEPS_MAX];
	uint64_t seen[2 * STEPS_MAX];
	size_t count;
};

static void enqueue(struct search *search, const struct x86_state *state)
{
	size_t slot = state->ip % ARRAY_SIZE(search->seen);

	while (search->seen[slot] && search->seen[slot] != state->ip)
		slot = (slot + 1) % ARRAY_SIZE(search->seen);
	if (search->seen[slot] || search->count == STEPS_MAX)
		return;
	search->seen[slot] = state->ip;
	search->queue[search->count++] = *state;
}

bool x86_follow(struct x86_memory memory, struct x86_state start, x86_visit_fn *visit,
		void *context)
{
	auto_free struct search *search = must(calloc(1, sizeof(*search)));

	enqueue(search, &start);
	for (size_t i = 0; i < search->count; i++) {
		struct x86_state state = search->queue[i];

		step(memory, &state);
		if (visit(context, &state) && state.flow < X86_RETURN && state.ip)
			enqueue(search, &state);
		state.ip = state.target;
		if (state.flow == X86_BRANCH && visit(context, &state))
			enqueue(search, &state);
	}
	return search->count < STEPS_MAX;
}

#include "kernel/programs.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/error.h"
#include "bpf/types.h"
#include "kernel/code.h"
#include "kernel/probe.h"

#define PROGRAMS_MAX 32
#define VERIFIERS_MAX 8
#define LOG_BYTES (16 << 20)

/* What a section's name says, up to the slash; what follows that names a type of the kernel's. */
static const struct section {
	const char *pattern, *prefix;
	int kind;
	enum bpf_attach_type attach_type;
	bool is_hook, sleeps;
} sections[] = {
	{ "tp_btf/", "btf_trace_", BTF_KIND_TYPEDEF, BPF_TRACE_RAW_TP, true, false },
	{ "fentry/", "", BTF_KIND_FUNC, BPF_TRACE_FENTRY, true, false },
	{ "fexit/", "", BTF_KIND_FUNC, BPF_TRACE_FEXIT, true, false },
	{ "iter/", "bpf_iter_", BTF_KIND_FUNC, BPF_TRACE_ITER, false, false },
	{ "iter.s/", "bpf_iter_", BTF_KIND_FUNC, BPF_TRACE_ITER, false, true },
	{ .pattern = "raw_tp" },
};

/* In a hook's program array. */
enum role {
	ROLE_SUCCESSOR,
	ROLE_FIRST, /* for its understudies */
	ROLE_NOBODY,
	ROLE_COUNT,
};

struct program {
	const struct bpf_program *source;
	const struct section *section;
	struct code code;
	uint32_t target; /* in the kernel's BTF */
	bool wanted, covered;
	unsigned lacks; /* features that it tests for, and was loaded without */
	int fd, roles;
};

struct programs {
	struct program items[PROGRAMS_MAX];
	size_t count;
	int subset_fd, btf_fd;
	char subset_path[32];
};

static const struct section *section_of(const struct bpf_program *source)
{
	const struct section *section = sections;
	const char *name = bpf_program__section_name(source);

	while (strncmp(name, section->pattern, strlen(section->pattern)) != 0)
		section++;
	return section;
}

static struct programs *preparing;

/* libbpf is about to load a program. We keep it, and leave an empty one in its place. */
static int intercept(struct bpf_program *source, struct bpf_prog_load_opts *options, long cookie)
{
	struct programs *programs = preparing;

	(void)cookie;
	if (programs->count == PROGRAMS_MAX)
		return -E2BIG;

	struct program *program = &programs->items[programs->count++];
	const struct bpf_insn *instructions = bpf_program__insns(source);
	struct code *code = &program->code;

	*program = (struct program){ source, section_of(source), .fd = -1, .roles = -1 };
	for (size_t i = 0; i < bpf_program__insn_cnt(source); i++)
		*vec_push(&code->instructions) = instructions[i];
	for (size_t i = 0; i < options->func_info_cnt; i++)
		*vec_push(&code->functions) = ((const struct bpf_func_info *)options->func_info)[i];
	for (size_t i = 0; i < options->line_info_cnt && probe_debugging(); i++)
		*vec_push(&code->lines) = ((const struct bpf_line_info *)options->line_info)[i];
	programs->btf_fd = (int)options->prog_btf_fd;
	options->func_info_cnt = options->line_info_cnt = 0;
	return bpf_program__set_insns(source, (struct bpf_insn *)code_nothing,
				      ARRAY_SIZE(code_nothing));
}

/* For good: libbpf 1.1 keeps a pointer to freed memory when its last handler is unregistered. */
static void register_handlers(void)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .prog_prepare_load_fn = intercept);

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		libbpf_register_prog_handler(sections[i].pattern, BPF_PROG_TYPE_RAW_TRACEPOINT, 0,
					     &handler);
}

struct programs *programs_new(struct bpf_object_open_opts *options)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct programs *programs = must(calloc(1, sizeof(*programs)));

	pthread_once(&once, register_handlers);
	programs->subset_fd = memfd_create("btf", MFD_CLOEXEC);
	snprintf(programs->subset_path, sizeof(programs->subset_path), "/proc/self/fd/%d",
		 programs->subset_fd);
	/* Without it libbpf searches all of the kernel's types, which is only slower. */
	if (!access(programs->subset_path, R_OK))
		options->btf_custom_path = programs->subset_path;
	return programs;
}

static void end_preparing(struct programs *programs)
{
	preparing = NULL;
	cleanup_fd(&programs->subset_fd);
	programs->subset_fd = -1;
}

static void find_targets(struct programs *programs, const struct kernel_types *types)
{
	struct wanted_type wanted[PROGRAMS_MAX + 1] = { { .name = "filp_flush",
							  .kind = BTF_KIND_FUNC } };
	char names[PROGRAMS_MAX][64];
	size_t count = 1;

	for (size_t i = 0; i < programs->count; i++) {
		const struct section *section = programs->items[i].section;
		const char *name = bpf_program__section_name(programs->items[i].source);

		snprintf(names[i], sizeof(names[i]), "%s%s", section->prefix ?: "",
			 name + strlen(section->pattern));
		wanted[count++] = (struct wanted_type){ .name = names[i], .kind = section->kind };
	}
	kernel_types_find(types, wanted, count);
	for (size_t i = 0; i < programs->count; i++) {
		/* From 6.6 close(2) skips filp_close(). Before that there is no filp_flush(). */
		bool moved = !strcmp(names[i], "filp_close") && wanted[0].id;

		programs->items[i].target = wanted[moved ? 0 : i + 1].id;
	}
}

static int refused(int error)
{
	return fail(error,
		    "the kernel refused the BPF programs (%s). They need Linux 6.1, and "
		    "capabilities in the initial user namespace; BURSAR_DEBUG=1 shows the details",
		    strerror(error));
}

int programs_prepare(struct programs *programs, struct bpf_object_skeleton *skeleton,
		     const struct kernel_types *types)
{
	int error = programs->subset_fd < 0
			    ? 0
			    : kernel_types_write_subset(types, bpf_object__btf(*skeleton->obj),
							programs->subset_fd);

	preparing = programs;
	if (!error && bpf_object__load_skeleton(skeleton))
		error = refused(errno);
	end_preparing(programs);
	if (error)
		return error;
	for (size_t i = 0; i < programs->count; i++)
		bpf_program__unload((struct bpf_program *)programs->items[i].source);
	find_targets(programs, types);
	return 0;
}

void programs_free(struct programs *programs)
{
	if (!programs)
		return;
	end_preparing(programs);
	for (size_t i = 0; i < programs->count; i++) {
		cleanup_fd(&programs->items[i].fd);
		cleanup_fd(&programs->items[i].roles);
		code_free(&programs->items[i].code);
	}
	free(programs);
}

void programs_want(struct programs *programs, const struct bpf_program *which)
{
	for (size_t i = 0; i < programs->count; i++)
		programs->items[i].wanted |= programs->items[i].source == which;
}

void programs_cover(struct programs *programs, const struct bpf_program *which)
{
	for (size_t i = 0; i < programs->count; i++)
		programs->items[i].covered |= programs->items[i].source == which;
}

int programs_fd(const struct programs *programs, const struct bpf_program *which)
{
	for (size_t i = 0; i < programs->count; i++)
		if (programs->items[i].source == which)
			return programs->items[i].fd;
	return -1;
}

struct load {
	struct program *program;
	struct code code;
	unsigned lacks;
	int result; /* an fd, or a negative errno */
};

struct batch {
	struct load loads[PROGRAMS_MAX];
	size_t count, next;
	int btf_fd;
};

static int verify(const struct load *load, int btf_fd, char *log)
{
	const struct section *section = load->program->section;
	const struct code *code = &load->code;
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = section->attach_type,
		    .attach_btf_id = load->program->target, .prog_btf_fd = btf_fd,
		    .prog_flags = section->sleeps ? BPF_F_SLEEPABLE : 0,
		    .func_info = code->functions.items, .func_info_cnt = code->functions.count,
		    .func_info_rec_size = sizeof(struct bpf_func_info),
		    .line_info = code->lines.items, .line_info_cnt = code->lines.count,
		    .line_info_rec_size = sizeof(struct bpf_line_info), .log_buf = log,
		    .log_size = log ? LOG_BYTES : 0, .log_level = log ? 4 : 0);
	enum bpf_prog_type type =
		section->kind ? BPF_PROG_TYPE_TRACING : BPF_PROG_TYPE_RAW_TRACEPOINT;
	int fd = bpf_prog_load(type, bpf_program__name(load->program->source), CODE_LICENSE,
			       code->instructions.items, code->instructions.count, &options);

	if (fd >= 0 || !log)
		return fd;
	/* Level 4 gives only statistics; with 0, libbpf asks for the reason after a failure. */
	options.log_level = 0;
	return bpf_prog_load(type, NULL, CODE_LICENSE, code->instructions.items,
			     code->instructions.count, &options);
}

static void *work_on(void *context)
{
	struct batch *batch = context;
	auto_free char *log = probe_debugging() ? must(calloc(LOG_BYTES, 1)) : NULL;

	for (size_t i; (i = __sync_fetch_and_add(&batch->next, 1)) < batch->count;) {
		struct load *load = &batch->loads[i];

		load->result = verify(load, batch->btf_fd, log);
		if (log)
			fprintf(stderr, "%s: %zu instructions\n%s",
				bpf_program__name(load->program->source),
				load->code.instructions.count, log);
	}
	return NULL;
}

static int longest_first(const void *a, const void *b)
{
	return (int)((const struct load *)b)->code.instructions.count -
	       (int)((const struct load *)a)->code.instructions.count;
}

/* The verifier takes no lock for a privileged caller. */
static void verify_all(struct batch *batch)
{
	pthread_t helpers[VERIFIERS_MAX];
	size_t started = 0, most = MIN(batch->count, VERIFIERS_MAX);
	cpu_set_t allowed;

	if (!sched_getaffinity(0, sizeof(allowed), &allowed))
		most = MIN(most, (size_t)CPU_COUNT(&allowed));
	qsort(batch->loads, batch->count, sizeof(*batch->loads), longest_first);
	while (started + 1 < most && !pthread_create(&helpers[started], NULL, work_on, batch))
		started++;
	work_on(batch);
	while (started)
		pthread_join(helpers[--started], NULL);
}

static int plan(struct batch *batch, struct program *program, unsigned features)
{
	bool first = program->fd < 0;

	if (first ? !program->wanted : !(program->lacks & features))
		return 0;
	if (!first || !program->section->is_hook)
		features = FEATURES_ALL;

	unsigned lacks = code_features_tested(&program->code, features) & ~features;
	/*
	 * Understudies let two tasks be in a hook on one CPU. The kernel would give them the same
	 * stack, unless the hook has a tail call; so it needs one, if only to nobody.
	 */
	bool hands_over = lacks || program->covered;

	if (hands_over && program->roles < 0)
		program->roles = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "roles", sizeof(int),
						sizeof(int), ROLE_COUNT, NULL);
	if (hands_over && program->roles < 0)
		return program->roles;

	struct handover handover = { program->roles, lacks ? ROLE_SUCCESSOR : ROLE_NOBODY };

	batch->loads[batch->count++] = (struct load){
		.program = program,
		.code = code_specialise(&program->code, features, hands_over ? &handover : NULL),
		.lacks = lacks,
	};
	return 0;
}

static int cast(const struct program *program, enum role role, int fd)
{
	return bpf_map_update_elem(program->roles, &role, &fd, 0);
}

static int put_in_place(const struct load *load)
{
	struct program *program = load->program;
	int error = MIN(load->result, 0);

	if (!error && program->fd < 0) {
		program->fd = load->result;
		error = program->covered ? cast(program, ROLE_FIRST, program->fd) : 0;
	} else if (!error) {
		error = cast(program, ROLE_SUCCESSOR, load->result);
		close(load->result);
	}
	if (!error)
		program->lacks = load->lacks;
	return error;
}

int programs_load(struct programs *programs, unsigned features)
{
	struct batch batch = { .btf_fd = programs->btf_fd };
	int error = 0;

	for (size_t i = 0; i < programs->count && !error; i++)
		error = plan(&batch, &programs->items[i], features);
	if (batch.count)
		verify_all(&batch);
	for (size_t i = 0; i < batch.count; i++) {
		error = put_in_place(&batch.loads[i]) ?: error;
		code_free(&batch.loads[i].code);
	}
	return error ? refused(-error) : 0;
}

int programs_load_understudy(struct programs *programs, const struct bpf_program *which)
{
	struct load load = { .program = programs->items };

	while (load.program->source != which)
		load.program++;
	load.code = code_forward(&(struct handover){ load.program->roles, ROLE_FIRST });

	int fd = verify(&load, 0, NULL);

	code_free(&load.code);
	return fd < 0 ? refused(-fd) : fd;
}

#include "kernel/programs.h"

#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "kernel/btf_subset.h"
#include "kernel/probe.h"
#include "kernel/refusal.h"

/* For each, libbpf reads the kernel's BTF into 12 MiB. More would set a small run's peak memory. */
#define THREADS_MAX 2
#define LATER_NS (100 * MILLISECOND)

struct program {
	const struct bpf_program *which;
	unsigned size;
	const struct share *share; /* while it is being loaded */
	struct bpf_program *loaded;
};

/* What one thread loads. */
struct share {
	const struct programs *programs;
	struct program *list; /* those of them that have this share */
	size_t count;
	struct bpf_object *object;
	unsigned size;
	pthread_t thread;
	bool has_thread;
	int error;
};

/* A load in the background. */
struct later {
	VEC(struct program) list;
	struct share share;
	uint64_t pause_ns;
	sem_t cancel;
	atomic_bool done;
};

struct programs {
	struct bursar_bpf *bpf;
	int subset_fd;
	char *subset_path;
	VEC(struct program) wanted, loaded;
	VEC(struct bpf_object *) copies;
	struct bpf_object *prepared[THREADS_MAX]; /* copies for the first load, or nullptr */
	pthread_t preparer;
	bool is_preparing;
	struct later later, ahead;
	bool tried_ahead;
};

static struct bpf_object *open_copy(const struct programs *programs)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "bursar_bpf",
		    .btf_custom_path = programs->subset_path);
	size_t size;
	const void *bytes = bursar_bpf__elf_bytes(&size);

	return bpf_object__open_mem(bytes, size, &options);
}

static void load_no_program(struct bpf_object *object)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program, false);
}

static size_t thread_count(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return THREADS_MAX;
	return MIN(CPU_COUNT(&allowed), THREADS_MAX);
}

/*
 * libbpf reads the kernel's BTF for each copy, which takes 8 ms. Naming a program's target makes it
 * do so now and not in the load. After an error here the load tries again, and reports it.
 */
static void *prepare_copies(void *context)
{
	struct programs *programs = context;

	for (size_t i = 0; i < THREADS_MAX; i++) {
		struct bpf_object *copy = programs->prepared[i] = open_copy(programs);

		if (copy)
			bpf_program__set_attach_target(
				bpf_object__find_program_by_name(copy, "on_wakeup"), 0,
				"sched_wakeup");
	}
	return nullptr;
}

static void wait_for_copies(struct programs *programs)
{
	if (programs->is_preparing)
		pthread_join(programs->preparer, nullptr);
	programs->is_preparing = false;
}

static void discard_copies(struct programs *programs)
{
	wait_for_copies(programs);
	for (size_t i = 0; i < THREADS_MAX; i++)
		bpf_object__close(take(programs->prepared[i]));
}

struct programs *programs_new(void)
{
	struct programs *programs = must(calloc(1, sizeof(*programs)));

	programs->subset_fd = memfd_create("btf", MFD_CLOEXEC);
	programs->subset_path = format_string("/proc/self/fd/%d", programs->subset_fd);
	programs->is_preparing = thread_count() > 1 && !pthread_create(&programs->preparer, nullptr,
								       prepare_copies, programs);
	return programs;
}

/* Without the subset, as when /proc is not mounted, loading is only slower. */
static void write_subset(struct programs *programs, const struct btf *kernel)
{
	struct bpf_object *object = open_copy(programs);

	if (!object || access(programs->subset_path, R_OK) ||
	    btf_subset_write(kernel, bpf_object__btf(object), programs->subset_fd)) {
		/* They were opened with its path. */
		discard_copies(programs);
		free(take(programs->subset_path));
	}
	bpf_object__close(object);
}

int programs_open(struct programs *programs, const struct btf *kernel, struct bursar_bpf **bpf)
{
	write_subset(programs, kernel);

	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = programs->subset_path);

	*bpf = programs->bpf = bursar_bpf__open_opts(&options);
	if (!*bpf && probe_lacked_memory())
		return refusal_explain(ENOMEM);
	return *bpf ? 0 : fail_errno("cannot open the BPF programs");
}

int programs_make_maps(struct programs *programs)
{
	load_no_program(programs->bpf->obj);
	return bursar_bpf__load(programs->bpf) ? refusal_explain(errno) : 0;
}

/* A program that failed to load is left to its first use, which reports the error. */
static void end_later(struct programs *programs, struct later *later)
{
	if (!later->list.count)
		return;
	sem_post(&later->cancel);
	if (later->share.has_thread)
		pthread_join(later->share.thread, nullptr);
	sem_destroy(&later->cancel);
	if (later->share.object && !later->share.error) {
		*vec_push(&programs->copies) = later->share.object;
		vec_foreach(program, &later->list)
			*vec_push(&programs->loaded) = *program;
	} else {
		bpf_object__close(later->share.object);
	}
	vec_free(&later->list);
	*later = (struct later){};
}

static void end_later_with(struct programs *programs, struct later *later,
			   const struct bpf_program *which)
{
	vec_foreach(program, &later->list) {
		if (program->which == which) {
			end_later(programs, later);
			return;
		}
	}
}

void programs_free(struct programs *programs)
{
	if (!programs)
		return;
	discard_copies(programs);
	end_later(programs, &programs->later);
	end_later(programs, &programs->ahead);
	vec_foreach(copy, &programs->copies)
		bpf_object__close(*copy);
	bursar_bpf__destroy(programs->bpf);
	cleanup_fd(&programs->subset_fd);
	vec_free(&programs->copies);
	vec_free(&programs->wanted);
	vec_free(&programs->loaded);
	free(programs->subset_path);
	free(programs);
}

struct bpf_program *programs_get(const struct programs *programs, const struct bpf_program *which)
{
	vec_foreach(program, &programs->loaded)
		if (program->which == which)
			return program->loaded;
	return nullptr;
}

void programs_want(struct programs *programs, const struct bpf_program *which, unsigned size)
{
	end_later_with(programs, &programs->later, which);
	end_later_with(programs, &programs->ahead, which);
	vec_foreach(program, &programs->wanted)
		if (program->which == which)
			return;
	if (!programs_get(programs, which))
		*vec_push(&programs->wanted) = (struct program){ .which = which, .size = size };
}

static int open_share(struct share *share)
{
	const struct programs *programs = share->programs;
	struct bpf_map *original, *map = nullptr;

	share->object = share->object ?: open_copy(programs);
	if (!share->object)
		return -errno;
	load_no_program(share->object);
	bpf_object__for_each_map(original, programs->bpf->obj) {
		map = bpf_object__next_map(share->object, map);
		if (bpf_map__reuse_fd(map, bpf_map__fd(original)))
			return -errno;
	}
	for (struct program *program = share->list; program < share->list + share->count;
	     program++) {
		if (program->share != share)
			continue;
		program->loaded = bpf_object__find_program_by_name(
			share->object, bpf_program__name(program->which));
		bpf_program__set_autoload(program->loaded, true);
	}
	return 0;
}

static int largest_first(const void *a, const void *b)
{
	return (int)((const struct program *)b)->size - (int)((const struct program *)a)->size;
}

/* Gives each program, from the largest down, to the thread that has least so far. */
static void deal(struct programs *programs, struct share *shares, size_t count)
{
	qsort(programs->wanted.items, programs->wanted.count, sizeof(struct program),
	      largest_first);
	vec_foreach(program, &programs->wanted) {
		struct share *least = shares;

		for (size_t i = 1; i < count; i++)
			if (shares[i].size < least->size)
				least = &shares[i];
		least->size += program->size;
		program->share = least;
	}
}

static void *load_share(void *context)
{
	struct share *share = context;

	share->error = open_share(share) ?: bpf_object__load(share->object);
	return nullptr;
}

/* The verifier takes no lock for a privileged caller. */
static int load_shares(struct share *shares, size_t count)
{
	int error = 0;

	for (size_t i = 1; i < count; i++)
		shares[i].has_thread =
			!pthread_create(&shares[i].thread, nullptr, load_share, &shares[i]);
	for (size_t i = 0; i < count; i++) {
		if (shares[i].has_thread)
			pthread_join(shares[i].thread, nullptr);
		else
			load_share(&shares[i]);
		error = error ?: shares[i].error;
	}
	return error;
}

int programs_load(struct programs *programs)
{
	/* Every question to the kernel comes by here, and thread_count() is a system call. */
	if (!programs->wanted.count)
		return 0;

	struct share shares[THREADS_MAX] = {};
	size_t count = MIN(programs->wanted.count, thread_count());

	wait_for_copies(programs);
	for (size_t i = 0; i < count; i++) {
		shares[i].programs = programs;
		shares[i].list = programs->wanted.items;
		shares[i].count = programs->wanted.count;
		shares[i].object = take(programs->prepared[i]);
	}
	deal(programs, shares, count);

	int error = load_shares(shares, count);

	for (size_t i = 0; i < count; i++) {
		if (error)
			bpf_object__close(shares[i].object);
		else
			*vec_push(&programs->copies) = shares[i].object;
	}
	for (size_t i = 0; i < programs->wanted.count && !error; i++) {
		const struct program *program = &programs->wanted.items[i];

		*vec_push(&programs->loaded) = *program;
		if (probe_debugging())
			fprintf(stderr, "%s: %zu instructions\n", bpf_program__name(program->which),
				bpf_program__insn_cnt(program->loaded));
	}
	programs->wanted.count = 0;
	/* Each thread has freed two copies of the kernel's BTF. */
	malloc_trim(0);
	return error ? refusal_explain(-error) : 0;
}

static void *load_after_pause(void *context)
{
	struct later *later = context;
	uint64_t at = clock_ns(CLOCK_MONOTONIC) + later->pause_ns;
	struct timespec until = { (time_t)(at / SECOND), (long)(at % SECOND) };

	if (sem_clockwait(&later->cancel, CLOCK_MONOTONIC, &until)) {
		load_share(&later->share);
		malloc_trim(0);
	}
	later->done = true;
	return nullptr;
}

static void start_later(struct programs *programs, struct later *later)
{
	sigset_t all, before;

	vec_foreach(program, &later->list)
		program->share = &later->share;
	later->share = (struct share){ .programs = programs,
				       .list = later->list.items,
				       .count = later->list.count };
	sem_init(&later->cancel, 0, 0);
	/* Signals are for the loop's thread, and one would also abort the verifier. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	later->share.has_thread =
		!pthread_create(&later->share.thread, nullptr, load_after_pause, later);
	pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void programs_load_later(struct programs *programs, const struct bpf_program *which)
{
	*vec_push(&programs->later.list) = (struct program){ .which = which };
	programs->later.pause_ns = LATER_NS;
	start_later(programs, &programs->later);
}

void programs_load_ahead(struct programs *programs)
{
	if (!programs->wanted.count || programs->tried_ahead)
		return;
	programs->tried_ahead = true;
	vec_foreach(program, &programs->wanted)
		*vec_push(&programs->ahead.list) = *program;
	programs->wanted.count = 0;
	start_later(programs, &programs->ahead);
}

bool programs_are_loading(const struct programs *programs)
{
	return programs->ahead.share.has_thread && !programs->ahead.done;
}

/* Makes System V objects and files in /dev/shm. Run it in namespaces of its own: it leaves some. */
#include <fcntl.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "bursar.h"
#include "workload.h"

#define NAMES 40
#define OUTSIDERS_KEY 1000

FRAME static int make_segment(void)
{
	return (int)TRY(shmget(IPC_PRIVATE, 8192, 0600));
}

FRAME static void make_semaphores(void)
{
	TRY(semget(0x5e, 2, IPC_CREAT | 0600));
}

FRAME static void make_queue(void)
{
	TRY(msgget(0x9e, IPC_CREAT | IPC_EXCL | 0600));
}

FRAME static void make_file(const char *name)
{
	int fd = (int)TRY(shm_open(name, O_CREAT | O_RDWR, 0600));

	TRY(ftruncate(fd, 4096));
	close(fd);
}

FRAME static void make_named_semaphore(void)
{
	TRY(sem_close(sem_open("/lock", O_CREAT, 0600, 1)));
}

/* Opens what an outsider has made in the way that would make it. */
static void use_outsiders(void)
{
	TRY(shmget(OUTSIDERS_KEY, 4096, IPC_CREAT | 0600));
	TRY(semget(OUTSIDERS_KEY, 1, IPC_CREAT | 0600));
	TRY(msgget(OUTSIDERS_KEY, IPC_CREAT | 0600));
	make_file("/outsiders");
}

static void link_nameless_file(const char *path)
{
	int fd = (int)TRY(open("/dev/shm", O_TMPFILE | O_RDWR, 0600));

	linkat(fd, "", AT_FDCWD, path, AT_EMPTY_PATH);
	close(fd);
}

/* Many of these fail, as when a name is not there. The kernel's own lists say what is left. */
static void do_anything(void)
{
	key_t key = 1 + (key_t)(random() % NAMES);
	char path[64], other[64];

	snprintf(path, sizeof(path), "/dev/shm/%d", key);
	snprintf(other, sizeof(other), "/dev/shm/folder/%ld", random() % NAMES);
	switch (random() % 13) {
	case 0:
		TRY(shmget(key, 4096, IPC_CREAT | 0600));
		break;
	case 1:
		TRY(semget(key, 1, IPC_CREAT | 0600));
		break;
	case 2:
		TRY(msgget(key, IPC_CREAT | 0600));
		break;
	case 3:
		shmctl(shmget(key, 0, 0), IPC_RMID, nullptr);
		break;
	case 4:
		semctl(semget(key, 0, 0), 0, IPC_RMID);
		break;
	case 5:
		msgctl(msgget(key, 0), IPC_RMID, nullptr);
		break;
	case 6:
	case 7:
		close(creat(path, 0600));
		break;
	case 8:
		link_nameless_file(path);
		break;
	case 9:
		rename(path, other);
		break;
	case 10:
		if (!link(other, path))
			unlink(other);
		break;
	default:
		unlink(key % 2 ? path : other);
	}
}

static void leak_nothing(void)
{
	int id = make_segment();

	TRY((long)shmat(id, nullptr, 0));
	shmctl(id, IPC_RMID, nullptr);
	make_file("/brief");
	TRY(shm_open("/brief", O_RDWR, 0));
	shm_unlink("/brief");
	use_outsiders();
}

static void leak_each(void)
{
	make_segment();
	make_semaphores();
	make_queue();
	make_file("/buffer");
	make_named_semaphore();
}

static void leak_segment(void)
{
	make_segment();
}

/* More than there is room to note at once. */
static void churn(void)
{
	for (int i = 0; i < 3000; i++)
		shmctl(make_segment(), IPC_RMID, nullptr);
}

static void in_span(const char *name, const char *leaks, uint64_t flags, void (*work)(void))
{
	struct bursar_span_options options = BURSAR_INIT(options);
	struct bursar_result result = BURSAR_INIT(result);
	struct bursar_span *span;

	options.leaks = leaks;
	options.flags = flags;
	options.settle_ns = BURSAR_MILLISECOND;
	TRY(bursar_span_begin(name, &options, &span));
	work();
	TRY(bursar_span_end(span, &result));
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";
	int operand = argc > 2 ? (int)number(argv[2]) : 0;

	if (!strcmp(scene, "each")) {
		leak_each();
	} else if (!strcmp(scene, "nothing")) {
		leak_nothing();
	} else if (!strcmp(scene, "outsiders")) {
		use_outsiders();
	} else if (!strcmp(scene, "random")) {
		srandom(operand);
		mkdir("/dev/shm/folder", 0700);
		for (int i = 0; i < 5000; i++)
			do_anything();
	} else if (!strcmp(scene, "many")) {
		for (int i = 0; i < operand; i++)
			TRY(msgget(IPC_PRIVATE, 0600));
	} else if (!strcmp(scene, "spans")) {
		in_span("each", "all", 0, leak_each);
		in_span("nothing", "shm", 0, leak_nothing);
		in_span("wide", "shm", BURSAR_PROCESS_WIDE, leak_segment);
		in_span("usual", nullptr, 0, leak_segment);
		in_span("churn", "shm", 0, churn);
	} else {
		errx(WORKLOAD_BROKEN, "no scene '%s'", scene);
	}
	return 0;
}

/* chores [leak]: files, sockets, name look-ups, subprocesses, threads and timers, all put away. */
#include <aio.h>
#include <dirent.h>
#include <fcntl.h>
#include <locale.h>
#include <netdb.h>
#include <pwd.h>
#include <signal.h>
#include <sys/socket.h>

#include "workload.h"

static void use_files(void)
{
	FILE *scratch = tmpfile();
	DIR *folder = opendir(".");
	struct aiocb request = { .aio_buf = "text", .aio_nbytes = 4 };

	if (!scratch || !folder || !readdir(folder))
		err(WORKLOAD_BROKEN, "files");
	request.aio_fildes = fileno(scratch);
	TRY(aio_write(&request));
	TRY(aio_suspend((const struct aiocb *[]){ &request }, 1, NULL));
	closedir(folder);
	fclose(scratch);
}

static void *answer(void *listener)
{
	close(TRY(accept(*(int *)listener, NULL, NULL)));
	return NULL;
}

static void use_sockets(void)
{
	struct addrinfo *found, hints = { .ai_family = AF_INET, .ai_socktype = SOCK_STREAM };
	int listener = TRY(socket(AF_INET, SOCK_STREAM, 0));
	int client = TRY(socket(AF_INET, SOCK_STREAM, 0));

	if (getaddrinfo("localhost", "0", &hints, &found))
		errx(WORKLOAD_BROKEN, "no localhost");
	TRY(bind(listener, found->ai_addr, found->ai_addrlen));
	TRY(listen(listener, 1));
	TRY(getsockname(listener, found->ai_addr, &found->ai_addrlen));

	pthread_t server = start_thread(answer, &listener);

	TRY(connect(client, found->ai_addr, found->ai_addrlen));
	pthread_join(server, NULL);
	freeaddrinfo(found);
	close(client);
	close(listener);
}

static void on_timer(union sigval unused)
{
	(void)unused;
}

static void use_timer(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer };
	timer_t timer;

	TRY(timer_create(CLOCK_MONOTONIC, &event, &timer));
	TRY(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = MS }, NULL));
	sleep_ms(20);
	TRY(timer_delete(timer));
}

int main(int argc, char **argv)
{
	setlocale(LC_ALL, "C.UTF-8");
	getpwuid(getuid());
	use_files();
	use_sockets();
	use_timer();
	/* NOLINTNEXTLINE(cert-env33-c): as programs do */
	pclose(popen("true", "r"));
	if (argc > 1 && !strcmp(argv[1], "leak"))
		TRY(open("planted", O_WRONLY | O_CREAT, 0600));
	return 0;
}

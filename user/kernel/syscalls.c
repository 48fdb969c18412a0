/*
 * How each syscall may change an fd table. The list only says where to look first and whose stack
 * an fd gets: after a syscall that is newer than the list, the whole table is compared.
 */
#include <string.h>

#include "base/arch.h"
#include "kernel/internal.h"

#define LAST_KNOWN SYS_set_mempolicy_home_node

static const uint8_t native[] = {
	[SYS_openat] = CALL_RETURNS_FD,
	[SYS_openat2] = CALL_RETURNS_FD,
	[SYS_open_by_handle_at] = CALL_RETURNS_FD,
	[SYS_dup] = CALL_RETURNS_FD,
	[SYS_socket] = CALL_RETURNS_FD,
	[SYS_accept] = CALL_RETURNS_FD,
	[SYS_accept4] = CALL_RETURNS_FD,
	[SYS_epoll_create1] = CALL_RETURNS_FD,
	[SYS_eventfd2] = CALL_RETURNS_FD,
	[SYS_timerfd_create] = CALL_RETURNS_FD,
	[SYS_inotify_init1] = CALL_RETURNS_FD,
	[SYS_fanotify_init] = CALL_RETURNS_FD,
	[SYS_memfd_create] = CALL_RETURNS_FD,
	[SYS_memfd_secret] = CALL_RETURNS_FD,
	[SYS_userfaultfd] = CALL_RETURNS_FD,
	[SYS_perf_event_open] = CALL_RETURNS_FD,
	[SYS_mq_open] = CALL_RETURNS_FD,
	[SYS_pidfd_open] = CALL_RETURNS_FD,
	[SYS_pidfd_getfd] = CALL_RETURNS_FD,
	[SYS_open_tree] = CALL_RETURNS_FD,
	[SYS_fsopen] = CALL_RETURNS_FD,
	[SYS_fsmount] = CALL_RETURNS_FD,
	[SYS_fspick] = CALL_RETURNS_FD,
	[SYS_dup3] = CALL_DUP_ONTO,
	[SYS_close] = CALL_CLOSE,
	[SYS_close_range] = CALL_RESCAN,
	[SYS_unshare] = CALL_RESCAN,
	[SYS_io_uring_enter] = CALL_RESCAN,
	[SYS_fcntl] = CALL_FCNTL,
	[SYS_pipe2] = CALL_PIPE,
	[SYS_socketpair] = CALL_SOCKETPAIR,
	[SYS_recvmsg] = CALL_RECVMSG,
	[SYS_clone] = CALL_CLONE,
	[SYS_clone3] = CALL_CLONE3,
	[SYS_mmap] = CALL_MMAP,
	[SYS_execve] = CALL_EXEC,
	[SYS_execveat] = CALL_EXEC,
#if HAS_LEGACY_SYSCALLS
	[SYS_open] = CALL_RETURNS_FD,
	[SYS_creat] = CALL_RETURNS_FD,
	[SYS_epoll_create] = CALL_RETURNS_FD,
	[SYS_eventfd] = CALL_RETURNS_FD,
	[SYS_inotify_init] = CALL_RETURNS_FD,
	[SYS_dup2] = CALL_DUP_ONTO,
	[SYS_pipe] = CALL_PIPE,
#endif
};

/* These give an fd for some arguments only. */
static const short sometimes[] = {
	SYS_ioctl,
	SYS_bpf,
	SYS_seccomp,
	SYS_getsockopt,
	SYS_landlock_create_ruleset,
	SYS_signalfd4,
	SYS_recvmmsg,
	SYS_io_uring_setup,
#if HAS_LEGACY_SYSCALLS
	SYS_signalfd,
#endif
};

static const uint8_t transfers[2][SYSCALL_COUNT] = {
	{
		[SYS_read] = TRANSFER_IN,
		[SYS_readv] = TRANSFER_IN,
		[SYS_preadv2] = TRANSFER_IN,
		[SYS_recvfrom] = TRANSFER_IN,
		[SYS_recvmsg] = TRANSFER_IN,
		[SYS_recvmmsg] = TRANSFER_IN,
		[SYS_write] = TRANSFER_OUT,
		[SYS_writev] = TRANSFER_OUT,
		[SYS_pwrite64] = TRANSFER_OUT,
		[SYS_pwritev] = TRANSFER_OUT,
		[SYS_pwritev2] = TRANSFER_OUT,
		[SYS_sendto] = TRANSFER_OUT,
		[SYS_sendmsg] = TRANSFER_OUT,
		[SYS_sendmmsg] = TRANSFER_OUT,
		[SYS_sendfile] = TRANSFER_OUT,
		[SYS_splice] = TRANSFER_UNKNOWN,
		[SYS_vmsplice] = TRANSFER_UNKNOWN,
		[SYS_copy_file_range] = TRANSFER_UNKNOWN,
		[SYS_io_uring_enter] = TRANSFER_UNKNOWN,
		[SYS_io_getevents] = TRANSFER_UNKNOWN,
		[SYS_msgrcv] = TRANSFER_UNKNOWN,
		[SYS_mq_timedreceive] = TRANSFER_UNKNOWN,
	},
	{
		[COMPAT_READ] = TRANSFER_IN,
		[COMPAT_WRITE] = TRANSFER_OUT,
		[COMPAT_WRITEV] = TRANSFER_OUT,
		[COMPAT_SOCKETCALL] = TRANSFER_UNKNOWN,
	},
};

static const uint8_t write_calls[2][SYSCALL_COUNT] = {
	{
		[SYS_write] = WRITE_TO_FIRST,
		[SYS_writev] = WRITE_TO_FIRST,
		[SYS_pwrite64] = WRITE_TO_FIRST,
		[SYS_pwritev] = WRITE_TO_FIRST,
		[SYS_pwritev2] = WRITE_TO_FIRST,
		[SYS_sendfile] = WRITE_TO_FIRST,
		[SYS_splice] = WRITE_TO_THIRD,
		[SYS_copy_file_range] = WRITE_TO_THIRD,
		[SYS_fallocate] = WRITE_RESERVES,
		[SYS_mmap] = WRITE_MAPS,
		[SYS_io_submit] = WRITE_QUEUED,
		[SYS_io_uring_enter] = WRITE_QUEUED,
	},
	{
		[COMPAT_WRITE] = WRITE_TO_FIRST,
		[COMPAT_WRITEV] = WRITE_TO_FIRST,
	},
};

static const uint8_t shm_calls[2][SYSCALL_COUNT] = {
	{
		[SYS_semget] = SHM_SEMAPHORES,
		[SYS_msgget] = SHM_QUEUE,
		[SYS_shmget] = SHM_SEGMENT,
		[SYS_openat] = SHM_FILE,
		[SYS_openat2] = SHM_FILE,
#if HAS_LEGACY_SYSCALLS
		[SYS_open] = SHM_FILE,
		[SYS_creat] = SHM_FILE,
#endif
	},
	{
		[COMPAT_SEMGET] = SHM_SEMAPHORES,
		[COMPAT_MSGGET] = SHM_QUEUE,
		[COMPAT_SHMGET] = SHM_SEGMENT,
		[COMPAT_IPC] = SHM_MULTIPLEXED,
		[COMPAT_OPENAT] = SHM_FILE,
		[COMPAT_OPENAT2] = SHM_FILE,
		[COMPAT_OPEN] = SHM_FILE,
		[COMPAT_CREAT] = SHM_FILE,
	},
};

static const uint8_t syncs[SYSCALL_COUNT] = {
	[SYS_fsync] = SYNC_FD,	[SYS_fdatasync] = SYNC_FD, [SYS_sync_file_range] = SYNC_FD,
	[SYS_syncfs] = SYNC_FD, [SYS_sync] = SYNC_OTHER,   [SYS_msync] = SYNC_OTHER,
};

void syscall_tables_fill(struct load_settings *settings)
{
	uint8_t (*classes)[SYSCALL_COUNT] = settings->syscall_classes;

	memcpy(settings->transfers, transfers, sizeof(transfers));
	memcpy(settings->syncs, syncs, sizeof(syncs));
	memcpy(settings->write_calls, write_calls, sizeof(write_calls));
	memcpy(settings->shm_calls, shm_calls, sizeof(shm_calls));
	memset(classes, CALL_UNKNOWN, 2UL * SYSCALL_COUNT);
	for (size_t i = 0; i <= LAST_KNOWN; i++)
		classes[0][i] = i < ARRAY_SIZE(native) && native[i] ? native[i] : CALL_HARMLESS;
	for (size_t i = 0; i < ARRAY_SIZE(sometimes); i++)
		classes[0][sometimes[i]] = CALL_UNKNOWN;
	/* A replaced fd is the one change that a comparison cannot see. */
	classes[1][COMPAT_DUP2] = classes[1][COMPAT_DUP3] = CALL_DUP_ONTO;
}

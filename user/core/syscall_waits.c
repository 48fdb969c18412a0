#include "core/syscall_waits.h"

#include "base/arch.h"
#include "base/memory.h"

static const struct syscall_wait waits[] = {
	{ SYS_read, AWAITS_DATA, "reading" },
	{ SYS_readv, AWAITS_DATA, "reading" },
	{ SYS_pread64, AWAITS_DATA, "reading" },
	{ SYS_recvfrom, AWAITS_DATA, "reading" },
	{ SYS_recvmsg, AWAITS_DATA, "reading" },
	{ SYS_recvmmsg, AWAITS_DATA, "reading" },
	{ SYS_splice, AWAITS_DATA, "splicing from" },
	{ SYS_write, AWAITS_ROOM, "writing to" },
	{ SYS_writev, AWAITS_ROOM, "writing to" },
	{ SYS_pwrite64, AWAITS_ROOM, "writing to" },
	{ SYS_sendto, AWAITS_ROOM, "writing to" },
	{ SYS_sendmsg, AWAITS_ROOM, "writing to" },
	{ SYS_sendmmsg, AWAITS_ROOM, "writing to" },
	{ SYS_sendfile, AWAITS_ROOM, "writing to" },
	{ SYS_accept, AWAITS_OWN_FD, "a client of" },
	{ SYS_accept4, AWAITS_OWN_FD, "a client of" },
	{ SYS_connect, AWAITS_DATA, "connecting" },
	{ SYS_flock, AWAITS_LOCK, "a lock on" },
	{ SYS_fcntl, AWAITS_LOCK, "a lock on" },
	{ SYS_fsync, AWAITS_OWN_FD, "syncing" },
	{ SYS_fdatasync, AWAITS_OWN_FD, "syncing" },
	{ SYS_ioctl, AWAITS_OWN_FD, "an ioctl on" },
	{ SYS_ppoll, AWAITS_POLL, "poll" },
	{ SYS_pselect6, AWAITS_SELECT, "select" },
	{ SYS_epoll_pwait, AWAITS_EPOLL, "epoll" },
	{ SYS_epoll_pwait2, AWAITS_EPOLL, "epoll" },
	{ SYS_io_uring_enter, AWAITS_RING, "io_uring" },
	{ SYS_futex, AWAITS_NO_FD, "a futex (a lock, a condition or a join)" },
	{ SYS_futex_waitv, AWAITS_NO_FD, "a futex (a lock, a condition or a join)" },
	{ SYS_wait4, AWAITS_CHILD, "a child" },
	{ SYS_waitid, AWAITS_CHILD, "a child" },
	{ SYS_clone, AWAITS_CHILD, "a child's exec" },
	{ SYS_clone3, AWAITS_CHILD, "a child's exec" },
	{ SYS_nanosleep, AWAITS_NO_FD, "a timer" },
	{ SYS_clock_nanosleep, AWAITS_NO_FD, "a timer" },
	{ SYS_restart_syscall, AWAITS_NO_FD, "a timer or poll, resumed after a signal" },
	{ SYS_rt_sigsuspend, AWAITS_SIGNAL, "a signal" },
	{ SYS_rt_sigtimedwait, AWAITS_SIGNAL, "a signal" },
	{ SYS_openat, AWAITS_NO_FD, "opening a file, perhaps a FIFO" },
	{ SYS_semop, AWAITS_NO_FD, "a semaphore" },
	{ SYS_semtimedop, AWAITS_NO_FD, "a semaphore" },
	{ SYS_msgrcv, AWAITS_NO_FD, "a message queue" },
	{ SYS_mq_timedreceive, AWAITS_NO_FD, "a message queue" },
#if HAS_LEGACY_SYSCALLS
	{ SYS_poll, AWAITS_POLL, "poll" },
	{ SYS_select, AWAITS_SELECT, "select" },
	{ SYS_epoll_wait, AWAITS_EPOLL, "epoll" },
	{ SYS_vfork, AWAITS_CHILD, "a child's exec" },
	{ SYS_pause, AWAITS_SIGNAL, "a signal" },
	{ SYS_open, AWAITS_NO_FD, "opening a file, perhaps a FIFO" },
#endif
};

const struct syscall_wait *syscall_wait_of(int64_t syscall)
{
	for (size_t i = 0; i < ARRAY_SIZE(waits); i++)
		if (waits[i].syscall == syscall)
			return &waits[i];
	return nullptr;
}

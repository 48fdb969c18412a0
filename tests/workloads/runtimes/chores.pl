# chores.pl [leak]: files, sockets, subprocesses, threads and timers, all put away.
use strict;
use warnings;
use threads;
use File::Temp;
use IO::Socket::INET;
use POSIX ();
use Time::HiRes qw(ualarm sleep);

my $scratch = File::Temp->new(DIR => '.');
print $scratch <DATA>, glob('*'), scalar getpwuid($<);
close $scratch;

my $server = IO::Socket::INET->new(LocalAddr => 'localhost', Listen => 1) or die $!;
my $child = fork // die $!;
if (!$child) {
    IO::Socket::INET->new('localhost:' . $server->sockport)->print("hello\n");
    exit;
}
$server->accept->getline;
waitpid $child, 0;
close $server;

my $said = `echo`;
system('true') == 0 or die;
threads->create(sub { 1 })->join;
$SIG{ALRM} = sub { };
ualarm 1000;
sleep 0.01;
POSIX::open('planted', POSIX::O_WRONLY | POSIX::O_CREAT) if @ARGV;

__DATA__
text

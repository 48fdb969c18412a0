use Test::More tests => 1;
use POSIX ();

ok POSIX::open('/dev/null');

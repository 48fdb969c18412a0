use Test::More tests => 1;

ok open my $file, '<', '/dev/null';

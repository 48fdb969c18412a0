# chores.rb [leak]: threads, sockets, subprocesses and forks, all put away.
require 'open3'
require 'socket'
require 'timeout'

Timeout.timeout(60) { Thread.new { File.read(__FILE__) }.join }
Open3.capture2('cat', stdin_data: 'x')
system('no-such-program')
Process.wait(fork { Thread.new {}.join })
TCPServer.open('127.0.0.1', 0) { |server| TCPSocket.open('127.0.0.1', server.addr[1]).close }
IO.sysopen('planted', 'w') if ARGV[0]

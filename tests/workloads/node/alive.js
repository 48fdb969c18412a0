// Keeps its event loop alive in every way, and writes down what with in truth.json.
const child_process = require('child_process');
const dgram = require('dgram');
const fs = require('fs');
const net = require('net');

const line = () => Number(new Error().stack.split('\n')[2].split(':').at(-2));
const truth = {};

function poll() {} truth.poll = line();
setInterval(poll, 60000);
setTimeout(() => {}, 900000); truth.later = line();
setTimeout(() => {}, 900000).unref();
setInterval(() => {}, 30000).unref();
net.createServer().listen(0, '127.0.0.1').unref();
fs.watch(__dirname);

const server = net.createServer().listen(0, '127.0.0.1');
const socket = dgram.createSocket('udp4').bind(0, '127.0.0.1');
const child = child_process.spawn('sleep', ['60'], { stdio: ['ignore', 'pipe', 'ignore'] });
const parent = child_process.spawn('sh', ['-c', 'sleep 60 2>&- &'], { stdio: ['ignore', 'pipe', 'ignore'] });

parent.on('exit', () => setTimeout(() => fs.writeFileSync('truth.json', JSON.stringify({
  ...truth,
  server: { fd: server._handle.fd, port: server.address().port },
  udp: socket.address().port,
  child: { pid: child.pid, fd: child.stdout._handle.fd },
  parent: { pid: parent.pid, fd: parent.stdout._handle.fd },
  resources: process.getActiveResourcesInfo(),
})), 20).unref());

// Says "ready", uses its runtime's parts for the first time at a line of input, and leaks at the next.
const fs = require('fs');
const { Worker } = require('worker_threads');

const steps = [
  async () => {
    await fs.promises.readFile(__filename);
    fs.watch('.').close();
  },
  async () => {
    fs.openSync('/dev/null');
    const worker = new Worker('setInterval(() => {}, 1e6)', { eval: true });
    await new Promise((resolve) => worker.on('online', resolve));
  },
];

require('net').createServer().listen(0, '127.0.0.1', () => console.log('ready'));
process.stdin.on('data', () => steps.shift()().then(() => console.log('done')));
